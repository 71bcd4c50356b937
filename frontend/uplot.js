import "uplot/dist/uPlot.min.css";

export { default, default as uPlot } from "uplot";

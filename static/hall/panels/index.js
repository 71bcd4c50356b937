import { element } from "../element.js";
import * as advice from "./advice.js";
import * as calendar from "./calendar.js";
import * as charts from "./charts.js";
import * as drills from "./drills.js";
import * as incidents from "./incidents.js";
import * as order from "./order.js";
import * as rollouts from "./rollouts.js";

for (const sheet of ["../../vendor/uplot.css", "panels.css"]) {
  document.head.append(element("link", { rel: "stylesheet", href: new URL(sheet, import.meta.url) }));
}

/** One that has `isOffered(state)` belongs only on pages for which that is true. */
export const panels = [
  { id: "charts", title: "Charts", mount: charts.mount },
  { id: "advice", title: "Advice", mount: advice.mount },
  { id: "calendar", title: "Calendar", mount: calendar.mount },
  { id: "incidents", title: "Incidents", mount: incidents.mount },
  { id: "rollouts", title: "Rollouts", mount: rollouts.mount },
  { id: "order", title: "Order", mount: order.mount, isOffered: ({ hall }) => !hall.readOnly },
  { id: "drills", title: "Drills", mount: drills.mount, isOffered: ({ hall }) => hall.demo },
];

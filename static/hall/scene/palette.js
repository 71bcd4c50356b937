// The model's materials: white card by day, slate by night. Only the nodes and the air have colour.
export const PALETTES = {
  light: { floor: "#f4f5f7", joints: "#dcdfe5", rack: "#ffffff", inside: "#e9ecf1", edges: "#aab2bf", shadow: "#66738c", cold: "#d5e7fa", hot: "#fbe8da", haze: "#ff9a5c", dimmed: "#e3e6eb", selected: "#17202e" },
  dark: { floor: "#1b232f", joints: "#283243", rack: "#3c485b", inside: "#10151d", edges: "#5d6b82", shadow: "#02040a", cold: "#1b3350", hot: "#30282b", haze: "#ff9558", dimmed: "#252e3c", selected: "#ffffff" },
};

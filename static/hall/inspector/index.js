export function mountInspector() {}

// Sends each form as the JSON that a program would. After an error, what was typed is still there.

const READERS = {
  checkbox: (input) => input.checked,
  number: (input) => (input.value === "" ? "" : Number(input.value)),
  lines: (input) => input.value.split("\n").map((line) => line.trim()).filter(Boolean),
  json: (input) => input.value && JSON.parse(input.value),
};

function isChanged(input) {
  if (input.type === "checkbox") return input.checked !== input.defaultChecked;
  if (input.options) return !input.selectedOptions[0].defaultSelected;
  return input.value !== input.defaultValue;
}

function bodyOf(form) {
  const isPatch = form.dataset.method === "PATCH";
  const body = {};
  for (const label of form.querySelectorAll("label")) {
    const input = label.control;
    if (isPatch ? !isChanged(input) : input.value === "") continue;
    const value = READERS[label.dataset.kind]?.(input) ?? input.value;
    body[input.name] = value === "" && "nullable" in label.dataset ? null : value;
  }
  return body;
}

async function send(form) {
  const { method, csrf } = form.dataset;
  const response = await fetch(location.pathname, {
    method,
    headers: { Accept: "text/html", "Content-Type": "application/json", "X-CSRFToken": csrf },
    body: JSON.stringify(bodyOf(form)),
  });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!response.ok) {
    const answer = JSON.parse(page.querySelector("pre")?.textContent ?? "{}");
    const offer = answer.alternatives ? ` ${JSON.stringify(answer.alternatives)}` : "";
    throw new Error((answer.detail ?? `gpufleet answered ${response.status}.`) + offer);
  }
  if (method === "DELETE") return location.assign("..");
  document.querySelector("main").replaceWith(page.querySelector("main"));
  scrollTo(0, 0);
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  const { method } = form.dataset;
  if (!method) return;
  event.preventDefault();
  if (method === "GET") {
    location.search = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
    return;
  }
  if (method === "DELETE" && !confirm(form.querySelector("h3").textContent)) return;
  const button = form.querySelector("button");
  button.disabled = true;
  try {
    await send(form);
  } catch (error) {
    Object.assign(form.querySelector("[role=alert]"), { hidden: false, textContent: error.message });
  } finally {
    button.disabled = false;
  }
});

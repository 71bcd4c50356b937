import { call, get } from "../hall/api.js";
import { element } from "../hall/element.js";
import { availability } from "./availability.js";
import { poll } from "./live.js";
import { keepNonce, newNonce } from "./nonces.js";
import { button, buttons, card, field, heading, note } from "./parts.js";
import { HOUR_MS, PLACEMENTS, count, fromField, when } from "./words.js";

const option = (value, text) => element("option", { value }, text);

function wishOf(form) {
  const given = Object.fromEntries(new FormData(form));
  return {
    nodes: Number(given.nodes),
    startsAt: given.start ? fromField(given.start) : null,
    lengthMs: given.length * given.unit * HOUR_MS,
    terms: {
      placement: given.placement,
      image: given.image ?? "",
      flexible: "flexible" in given,
      ssh_keys: given.keys.split("\n").filter((line) => line.trim()),
      ...(given.user_data.trim() && { user_data: given.user_data }),
    },
  };
}

async function place(wish, answer) {
  const { nodes, startsAt, lengthMs, terms } = wish;
  const nonce = newNonce();
  answer.replaceChildren();
  try {
    const endsAt = new Date(Date.parse(startsAt ?? (await get("clock/")).now) + lengthMs);
    const booking = await call("POST", "reservations/", { nodes, starts_at: startsAt, ends_at: endsAt, nonce, ...terms });
    keepNonce(booking.id, nonce);
    location.hash = `#/bookings/${booking.id}`;
  } catch (error) {
    const { most_nodes: fewer, earliest_start: later } = error.problem?.alternatives ?? {};
    const offer = (text, change) => button(text, () => place({ ...wish, ...change }, answer));
    const offers = [
      fewer && offer(`Book ${count(fewer, "node")} instead`, { nodes: fewer }),
      later && offer(`Book ${count(nodes, "node")} from ${when(later)}`, { startsAt: later }),
    ];
    answer.replaceChildren(note("warn", error.message), buttons(...offers));
  }
}

function orderForm() {
  const images = element("select", { name: "image" });
  const keys = field("SSH public keys", element("textarea", { name: "keys", rows: 2, spellcheck: "false", placeholder: "ssh-ed25519 AAAA…" }), "One to a line.");
  const answer = element("div", { role: "alert", class: "region" });
  const submit = element("button", { class: "primary" }, "Book");
  const pair = (...fields) => element("div", { class: "pair" }, ...fields);
  const form = element(
    "form",
    { class: "order" },
    pair(
      field("Nodes", element("input", { name: "nodes", type: "number", min: 1, value: 1, required: "" })),
      field("Placement", element("select", { name: "placement" }, ...Object.entries(PLACEMENTS).map(([value, text]) => option(value, text)))),
    ),
    pair(
      field("Length", element("input", { name: "length", type: "number", min: 1, max: 4320, value: 1, required: "" })),
      field("Unit", element("select", { name: "unit" }, option(24, "days"), option(1, "hours"))),
    ),
    field("Start, in UTC", element("input", { name: "start", type: "datetime-local", max: "9999-01-01T00:00" }), "Now, if blank."),
    field("Image", images),
    keys,
    element("label", { class: "tick" }, element("input", { name: "flexible", type: "checkbox" }), "Flexible: slowed first when power is short, and credited when slowed for price"),
    element("details", {}, element("summary", {}, "cloud-init"), field("User data", element("textarea", { name: "user_data", rows: 5, spellcheck: "false" }))),
    submit,
    answer,
  );
  form.onsubmit = async (event) => {
    event.preventDefault();
    submit.disabled = true;
    await place(wishOf(form), answer);
    submit.disabled = false;
  };
  poll(async () => {
    if (images.length) return;
    const [offered, saved] = await Promise.all([get("images/?page_size=1000"), get("ssh-keys/")]);
    images.append(...offered.results.map(({ name, description }) => option(name, description ? `${name}: ${description}` : name)));
    const otherwise = saved.results.length ? `If blank, your ${count(saved.results.length, "saved key")}.` : "You have none saved, and cannot log in without one.";
    keys.querySelector("small").append(` ${otherwise}`);
  });
  return form;
}

export const bookPage = () => [heading("Book nodes"), element("div", { class: "columns" }, availability(), card("Your order", orderForm()))];

// Times are fleet time in UTC, as in the API's own messages.
const TIME = new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "short", year: "numeric", hour: "2-digit", minute: "2-digit", timeZone: "UTC" });
const DAY = new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "short", timeZone: "UTC" });

export const HOUR_MS = 3_600_000;

export const when = (time) => TIME.format(new Date(time));
export const day = (time) => DAY.format(new Date(time));
export const number = (value, digits = 0) => value.toLocaleString("en-GB", { minimumFractionDigits: digits, maximumFractionDigits: digits });
export const euros = (value) => value.toLocaleString("en-GB", { style: "currency", currency: "EUR" });
export const count = (amount, thing) => `${number(amount)} ${thing}${amount === 1 ? "" : "s"}`;
export const shortId = (id) => id.slice(0, 8);

/** To and from the value of an <input type="datetime-local">. */
export const toField = (time) => new Date(time).toISOString().slice(0, 16);
export const fromField = (value) => new Date(`${value}Z`).toISOString();

export const PLACEMENTS = { pod: "in one pod", rack: "in one rack", any: "anywhere in the hall" };

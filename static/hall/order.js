export const inNaturalOrder = new Intl.Collator("en", { numeric: true }).compare;

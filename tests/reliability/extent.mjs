/** `npm run test:long` runs the same tests at their full extent. */
export const isLong = process.env.FOURLANE_LONG === "1";

/** The suites `long` and `gpu-long` run the same tests at their full extent. */
export const isLong = process.env.FOURLANE_LONG === "1";

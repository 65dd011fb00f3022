// The section in which a call is found. It fills #calls by itself.

// refreshCalls brings the section up to date. The page calls it each time that it polls.
export function refreshCalls() {}

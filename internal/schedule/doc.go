// Package schedule is the scheduling benchmark. It plays the same traffic through a plain SDK and through
// Weir, and measures what the callers feel: whether they were answered in time, how late, and what was
// billed in vain. It runs on virtual time, so it is all in test files. See docs/scheduling.md.
package schedule

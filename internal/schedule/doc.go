// Package schedule is the scheduling benchmark: how much of a quota Weir uses, and how often it is
// refused. It runs on virtual time, so it is all in test files. See docs/scheduling.md.
package schedule

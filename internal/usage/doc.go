// Package usage keeps the history of calls, tokens and cost, by day, client, model, route and provider.
//
// A [Recorder] adds the engine's events to a [Table] in memory. Each second its goroutine hands that table
// to a [Store] as a numbered [Batch]. A store has one table for each day, which all processes add to, and
// beside it the number of the last batch that it has taken from each. That number does two jobs. A batch
// whose fate is unknown can be sent again, and counts once. And a [Report] can add what is still in memory
// to what is stored, while saving goes on, and count nothing twice.
//
//	day.go, counts.go, table.go   what is kept, and its bounds
//	store.go, recorder.go         how it gets to a store
//	query.go, report.go, show.go  how it is asked for, added up and written out
package usage

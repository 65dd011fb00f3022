// Package slow finds out that a model is far slower than its own recent past, and says which calls should
// go elsewhere. It is handed the time, and has no timer and no I/O.
//
// A model is found slow in one of two ways.
//
// Its answers are late (pace.go). An answer is late if it takes far longer than one of its length did at
// the model's recent best. When most of the latest are late, the calls in flight are limited to half of
// what they were. Each quick answer raises the limit by one, and a late one holds it to half of what was in
// flight when it was sent. So a model that has room for some of its traffic keeps that much.
//
// Or it is silent (silence.go). Several calls have waited longer than nine in ten usually do, one of them
// was sent twice that long ago, and none that was sent after them has been answered. The model is then
// stalled: it gets only probes, until a call that was sent in the silence is answered on time. It then
// goes on under the limit.
//
// While a model is slow, a call that is overdue on it may have a second attempt elsewhere, within a budget
// (budget.go). It stops being slow when it has answered for a while with no need of the limit.
package slow

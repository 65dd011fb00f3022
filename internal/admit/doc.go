// Package admit decides when an attempt may be sent, so that callers queue for a quota instead of
// being refused by the provider.
//
// Policy is kept apart from mechanism. A [Gate] works out the [Rules] of one quota and queues the
// attempts that must wait. A [Ledger] enforces the rules: it counts what is in use, in this process
// ([Memory]) or for several replicas at once. An attempt calls [Gate.Try] and if need be [Gate.Queue],
// is sent if it gets a [Ticket], and ends with [Gate.Settle] or [Gate.Return].
//
// # Limits
//
// A provider allows L units in each period P, and seldom says how it counts them. It may use a token
// bucket, a fixed window or a sliding window. A token bucket of size B that refills at L/P lets
// through as much as B + L in one period, which either kind of window would refuse. A window alone
// lets all of L through at once, which a small bucket would refuse. So a meter is a token bucket and,
// where its [Rule] asks for one, a sliding window as well. Traffic that passes both is safe however
// the provider counts. Configured limits are enforced so. A stated one has only the bucket, since
// every reply says what is really left, and a refusal says how long to wait.
//
// Limits come from three sources: they are configured ([Limits]), stated by the provider in headers,
// or guessed from its refusals ([Guess]). Each source has meters of its own. An attempt takes a
// concurrency slot and its cost from every meter, or takes nothing, so the tightest limit binds and a
// configured limit is a ceiling that nothing learned can raise.
//
// What an attempt costs in tokens is known only when it ends. It therefore reserves an estimate, and
// the difference is refunded or charged when it is settled.
//
// # Queueing
//
// An attempt that the ledger turns away waits in the gate's queue. Only the head of the queue asks
// the ledger again, so waiters do not race and small requests cannot overtake a large one for ever.
// An attempt whose turn is expected to come too late is refused at once, which leaves its caller
// time to try elsewhere.
//
// The head comes from the highest [Class] that has waiters, except that a class which has been passed
// over many times in a row gets one turn. Within a class, callers share tokens in proportion to their
// weights, by start-time fair queueing. Within a caller's share the oldest goes first, until the queue
// stands for longer than that caller waits; see flow.
//
// Ideally all waiting callers would be served at once, each at a rate in proportion to its weight.
// Each would then have had the same service per unit of weight; call that amount the virtual time V.
// Attempts can only be served whole, so each caller's flow has a virtual start time S, at which the
// ideal server would begin its next attempt, and the flow with the least S goes first. Serving n
// tokens to a flow of weight w, when the waiting flows weigh W in all, does this:
//
//	S += n / w
//	V += n / W
//
// A new flow starts at S = V, so a caller earns no credit by being idle. A flow that empties is
// remembered until V reaches its S, so a caller sheds no debt by sending one attempt at a time. Since
// V advances with every turn, a stream of newcomers cannot starve a flow that is in debt.
//
// # Locking
//
// A gate has one mutex, and methods whose names end in Locked are called with it held. A ledger may
// use the network, so takeLocked and amendLocked release the mutex while they call it. Their callers
// must allow for the gate having changed meanwhile.
package admit

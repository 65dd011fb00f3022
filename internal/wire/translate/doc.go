// Package translate lets an Anthropic model serve an OpenAI chat request.
//
// [ToMessages] translates the request. [Reply] translates a whole answer back, and [Stream] one that
// arrives as events. [Objection] is for a request that needs no translation, because it goes to a
// vendor's OpenAI-compatible endpoint.
//
// Each field of a request meets one of three fates. It is carried over if it has the same meaning in
// both formats. It is dropped, and named in [Request.Dropped], if it is one of the few that cannot
// change an answer. Anything else, known or not, raises an objection, and the request is not translated.
//
// Text, schemas and arguments are copied as raw JSON. Their keys keep their order, so the same request
// always gives the same bytes and prompt caches stay warm.
package translate

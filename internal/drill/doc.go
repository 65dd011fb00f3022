// Package drill rehearses traffic against simulated providers, with and without Weir, on a clock
// that runs faster than the real one. Nothing that it does touches the network.
//
// Traffic is a list of [Arrival] values, read with [ReadTrace] or made by [GenerateTrace]. [Play]
// sends it through a client and returns what the callers saw. Three commands are built on that:
//
//   - weir drill is [Plan.Run]. It plays each scenario against the user's configuration, and returns
//     a [Report] with a verdict for each, the setting behind each bad result, and what to change.
//   - weir demo is [ShowDemo], which plays a few of the scenarios with nothing configured.
//   - weir demo --serve is [Show], whose traffic does not end and whose providers the user breaks
//     from the dashboard.
//
// Every duration here is in simulated time, unless its name or comment says otherwise.
package drill

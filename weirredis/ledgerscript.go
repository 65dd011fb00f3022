package weirredis

// This file is the Go half of the protocol of ledger.lua, whose opening comment is the other half.
// Lists of numbers travel as text with spaces between, and times as milliseconds.

import (
	_ "embed"
	"errors"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/valkey-io/valkey-go"

	"github.com/weir/weir/internal/admit"
)

//go:embed numbers.lua
var numbersSource string

//go:embed ledger.lua
var ledgerSource string

var ledgerScript = valkey.NewLuaScript(numbersSource + ledgerSource)

// What a ledger keeps in admit.Receipt.Private.
const (
	privateLease    = iota // the number of the attempt's lease
	privateAdmitted        // when it was admitted, in microseconds by the server's clock
)

// ledgerRequest is the arguments of one run of the script.
type ledgerRequest struct {
	rules      encodedRules
	rulesJSON  []byte    // nil if Redis is known to have this version of the rules
	floor      []float64 // the least that each bucket has in use; nil for no floor
	renew      []int64   // leases
	replica    string
	newLease   int64 // zero to take nothing
	cost       admit.Cost
	amendments []string
}

func (r *ledgerRequest) args() []string {
	var renew []float64
	for _, lease := range r.renew {
		renew = append(renew, float64(lease))
	}
	var newLease, cost string
	if r.newLease != 0 {
		newLease = strconv.FormatInt(r.newLease, 10)
		cost = formatNumbers(r.cost[:])
	}
	args := []string{
		r.rules.configured,
		r.rules.learned,
		r.rules.version,
		string(r.rulesJSON),
		formatNumbers(r.floor),
		formatNumbers(renew),
		r.replica,
		newLease,
		cost,
	}
	return append(args, r.amendments...)
}

// encodedRules is admit.Rules in two halves. Each replica enforces the half that it was configured
// with, and all enforce the latest version of the half that is learned.
type encodedRules struct {
	configured string
	learned    string
	version    string
}

func encodeRules(rules *admit.Rules) encodedRules {
	return encodedRules{
		configured: encodeHalf(rules.Concurrency, rules.Meters[:admit.GuessedRequests]),
		learned:    encodeHalf(rules.GuessedSlots, rules.Meters[admit.GuessedRequests:]),
		version:    strconv.FormatInt(rules.Version, 10),
	}
}

func encodeHalf(slots int, meters []admit.Rule) string {
	list := []float64{float64(slots)}
	for _, r := range meters {
		var ratePerMilli, span float64
		if r.Limit > 0 {
			ratePerMilli = r.Rate() / 1000
		}
		if r.Window {
			span = milliseconds(r.Span())
		}
		list = append(list, float64(r.Unit), r.Limit, ratePerMilli, r.Burst, r.Spare, milliseconds(r.Period), span)
	}
	return formatNumbers(list)
}

// notStated stands for what remains of an allowance that the provider said nothing about.
const notStated = -1

func encodeAmendment(a *admit.Amendment) string {
	receipt := &a.Receipt
	var released int64
	if a.Release {
		released = receipt.Private[privateLease]
	}
	list := []float64{
		float64(released),
		float64(receipt.Books),
		float64(receipt.Private[privateAdmitted]) / 1000,
		float64(receipt.Number),
		milliseconds(a.Pause),
		oneIf(a.Drain),
		oneIf(a.Refused),
		float64(receipt.InFlight),
	}
	list = append(list, a.Delta[:]...)
	for i, remaining := range a.Remaining {
		if !a.Read[i] {
			remaining = notStated
		}
		list = append(list, remaining, receipt.Spent[admit.Stated+i])
	}
	return formatNumbers(list)
}

// The numbers that begin the script's reply.
const (
	replyGranted = iota
	replyWait
	replyFirm
	replyInFlight
	replyVersion
	replyCreated
	replyNow
	replyNumber
	replyMeters // where the numbers of the meters begin
)

// The numbers that follow for each meter.
const (
	meterUsed = iota
	meterSpent
	meterLogged
	numbersPerMeter
)

// ledgerReply is what the script returns.
type ledgerReply struct {
	answer        admit.Answer             // without Learned, and without the receipt's At and lease
	logged        [admit.NumMeters]float64 // what each window holds
	storedVersion int64
	learnedJSON   string // empty unless Redis has later rules than it was sent
}

func decodeLedgerReply(text []string) (ledgerReply, error) {
	n := parseNumbers(text[0])
	if len(n) != replyMeters+numbersPerMeter*admit.NumMeters {
		return ledgerReply{}, errors.New("a quota's books are damaged")
	}
	reply := ledgerReply{
		answer: admit.Answer{
			Granted: n[replyGranted] == 1,
			Wait:    duration(n[replyWait]),
			Firm:    duration(n[replyFirm]),
			Receipt: admit.Receipt{
				// State that Redis has lost and made anew has another time of creation.
				Books:    int64(n[replyCreated]),
				Number:   uint64(n[replyNumber]),
				InFlight: int(n[replyInFlight]),
			},
		},
		storedVersion: int64(n[replyVersion]),
		learnedJSON:   text[1],
	}
	reply.answer.Receipt.Private[privateAdmitted] = int64(math.Round(n[replyNow] * 1000))
	for i := range admit.NumMeters {
		meter := n[replyMeters+numbersPerMeter*i:]
		reply.answer.Used[i] = meter[meterUsed]
		reply.answer.Receipt.Spent[i] = meter[meterSpent]
		reply.logged[i] = meter[meterLogged]
	}
	return reply, nil
}

func oneIf(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// duration rounds up, so that a wait is never just too short.
func duration(ms float64) time.Duration {
	return time.Duration(math.Ceil(ms * float64(time.Millisecond)))
}

// formatNumbers writes each number exactly, followed by a space.
func formatNumbers(list []float64) string {
	var text []byte
	for _, n := range list {
		text = strconv.AppendFloat(text, n, 'f', -1, 64)
		text = append(text, ' ')
	}
	return string(text)
}

// parseNumbers skips any word that is not a number.
func parseNumbers(text string) []float64 {
	var list []float64
	for word := range strings.FieldsSeq(text) {
		if n, err := strconv.ParseFloat(word, 64); err == nil {
			list = append(list, n)
		}
	}
	return list
}

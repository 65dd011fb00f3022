package weir

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"math/big"
	"strconv"
)

// USD is an exact amount of money. It counts steps so small that a token at any price with up to
// five decimals a million is a whole number of them, and reaches to 92 million dollars.
type USD int64

// Dollar is one US dollar.
const Dollar USD = 1e11

// Dollars returns the amount as a floating-point number, for charts and metrics.
func (u USD) Dollars() float64 { return float64(u) / float64(Dollar) }

// String returns the exact amount, with at least two decimals, as in $1.06376125.
func (u USD) String() string { return "$" + u.decimal() }

// MarshalJSON writes the exact amount as a number of dollars.
func (u USD) MarshalJSON() ([]byte, error) { return []byte(u.decimal()), nil }

// UnmarshalJSON reads a number of dollars.
func (u *USD) UnmarshalJSON(text []byte) error {
	amount, ok := new(big.Rat).SetString(string(text))
	if ok {
		amount.Mul(amount, big.NewRat(int64(Dollar), 1))
	}
	if !ok || !amount.IsInt() || !amount.Num().IsInt64() {
		return fmt.Errorf("weir: %s is not an amount of dollars", text)
	}
	*u = USD(amount.Num().Int64())
	return nil
}

func (u USD) decimal() string {
	const longest = len("-92233720.36854775808")
	text := make([]byte, 0, longest)
	if u < 0 {
		text = append(text, '-')
		u = -u
	}
	text = strconv.AppendInt(text, int64(u/Dollar), 10)
	// Adding a dollar keeps the fraction's leading zeros, behind a digit that then becomes the point.
	point := len(text)
	text = strconv.AppendInt(text, int64(Dollar+u%Dollar), 10)
	text[point] = '.'
	throughCents := point + len(".00")
	return string(text[:max(throughCents, len(bytes.TrimRight(text, "0")))])
}

func usd(dollars float64) USD { return USD(math.Round(dollars * float64(Dollar))) }

// Cost returns what the tokens of u cost at this price.
func (p *Price) Cost(u Usage) USD {
	const million = 1e6
	at := func(tokens int, price float64) USD { return USD(tokens) * usd(price/million) }
	read := cmp.Or(p.CacheRead, &p.Input)
	write := cmp.Or(p.CacheWrite, &p.Input)
	write1h := cmp.Or(p.CacheWrite1h, write)
	return at(u.Input, p.Input) +
		at(u.Output, p.Output) +
		at(u.CacheRead, *read) +
		at(u.CacheWrite-u.CacheWrite1h, *write) +
		at(u.CacheWrite1h, *write1h)
}

package spend

import (
	"fmt"
	"strconv"
)

// stepsPerDollar converts the amounts of a Book, which are in the steps of weir.USD.
const stepsPerDollar = 1e11

// Unsaved is how much of each total a store has failed to save.
type Unsaved map[Entry]int64

// Explain adds the amount to the error that kept it from being saved. It returns nil if cause is nil.
func (u Unsaved) Explain(cause error) error {
	amount := u.amount()
	if cause == nil || amount == 0 {
		return cause
	}
	dollars := strconv.FormatFloat(float64(amount)/stepsPerDollar, 'f', -1, 64)
	return fmt.Errorf("$%s of spend could not be saved, and may be missing from budgets: %w", dollars, cause)
}

// amount counts all spend once, although it is in both a day's total and a month's.
func (u Unsaved) amount() int64 {
	var days, months int64
	for entry, amount := range u {
		isMonth := len(entry.Period) == len("2006-01")
		if isMonth {
			months += max(0, amount)
		} else {
			days += max(0, amount)
		}
	}
	return max(days, months)
}

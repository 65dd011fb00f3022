package config

import (
	"fmt"
	"math"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir"
)

// reference matches the escape "$${", a whole "${NAME}", or the start of a malformed one.
var reference = regexp.MustCompile(`\$\$\{|\$\{([A-Za-z_]\w*\})?`)

// decodeScalar sets v from its written form. Variables are read only now, after the YAML, so their
// values cannot add to its structure. Messages quote what was written, never what it expanded to.
func (d *decoder) decodeScalar(p *place, written string, v reflect.Value) {
	text := reference.ReplaceAllStringFunc(written, func(ref string) string {
		switch ref {
		case "$${":
			return "${"
		case "${":
			d.unreadable(p, `write a variable as ${NAME}, and a literal "${" as "$${"`)
			return ""
		}
		name := ref[2 : len(ref)-1]
		value, ok := d.env(name)
		if !ok {
			d.unreadable(p, fmt.Sprintf("the environment variable %s is not set", name))
		}
		if !d.spend(len(value)) {
			return ""
		}
		return value
	})
	if p.unread {
		return
	}
	if form, ok := setScalar(v, text); !ok {
		d.unreadable(p, fmt.Sprintf("%.40q is not %s", written, form))
	}
}

// setScalar sets v from text. It returns the form that v takes, and whether text has it.
func setScalar(v reflect.Value, text string) (form string, ok bool) {
	word := strings.ToLower(strings.TrimSpace(text))
	digits := strings.ReplaceAll(word, "_", "")
	switch {
	case v.Type() == reflect.TypeFor[time.Duration]():
		d, err := time.ParseDuration(strings.TrimSpace(text))
		v.SetInt(int64(d))
		return "a duration with a unit, such as 500ms, 30s, 2m or 1h", err == nil
	case v.Type() == reflect.TypeFor[weir.Bytes]():
		n, ok := parseBytes(digits)
		v.SetInt(int64(n))
		return "a size, such as 65536, 500kB or 64MiB", ok
	case v.CanInt():
		n, err := strconv.ParseInt(digits, 10, v.Type().Bits())
		v.SetInt(n)
		return "a whole number, such as 500 or 30_000", err == nil
	case v.CanFloat():
		x, err := strconv.ParseFloat(digits, 64)
		v.SetFloat(x)
		return "a number, such as 2 or 0.5", err == nil
	case v.Kind() == reflect.Bool:
		v.SetBool(word == "true" || word == "yes" || word == "on")
		return "true or false", v.Bool() || word == "false" || word == "no" || word == "off"
	}
	v.SetString(text)
	return "text", true
}

func parseBytes(word string) (weir.Bytes, bool) {
	number := strings.TrimRight(word, "kmgib")
	unit := map[string]float64{
		"": 1, "b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30,
	}[word[len(number):]]
	x, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	// A fraction of a byte, as in 64.000, is more likely a thousands separator.
	if err != nil || unit == 0 || !(math.Abs(x*unit) < 1<<53) || unit == 1 && strings.Contains(number, ".") {
		return 0, false
	}
	return weir.Bytes(math.Round(x * unit)), true
}

// formatBytes writes n exactly, in the largest binary unit that divides it.
func formatBytes(n weir.Bytes) string {
	unit := ""
	for _, larger := range []string{"KiB", "MiB", "GiB"} {
		if n == 0 || n%1024 != 0 {
			break
		}
		n, unit = n/1024, larger
	}
	return fmt.Sprintf("%d%s", n, unit)
}

// formatDuration leaves out the trailing zeros of "1h0m0s".
func formatDuration(d time.Duration) string {
	s := d.String()
	if strings.HasSuffix(s, "m0s") {
		s = strings.TrimSuffix(s, "0s")
	}
	if strings.HasSuffix(s, "h0m") {
		s = strings.TrimSuffix(s, "0m")
	}
	return s
}

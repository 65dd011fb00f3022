package config

import (
	"fmt"
	"math"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/weir/weir"
)

// reference matches the escape "$${", a whole "${NAME}", or the start of a malformed one.
var reference = regexp.MustCompile(`\$\$\{|\$\{([A-Za-z_]\w*\})?`)

// decodeScalar sets v from a single value. Variables are read only now, after the YAML, so their values
// cannot add to its structure. Messages quote what was written, never what it expanded to, which may
// be a secret.
func (d *decoder) decodeScalar(p *place, n *yaml.Node, v reflect.Value) {
	if !d.expect(p, n, yaml.ScalarNode, "a single value") {
		return
	}
	text := reference.ReplaceAllStringFunc(n.Value, func(ref string) string { return d.expand(p, ref) })
	if p.unreadable {
		return
	}
	if form, ok := setScalar(v, text); !ok {
		d.reject(p, fmt.Sprintf("%.40q is not %s", n.Value, form))
	}
}

// expand returns the text that one match of reference stands for.
func (d *decoder) expand(p *place, ref string) string {
	switch ref {
	case "$${":
		return "${"
	case "${":
		d.reject(p, `write a variable as ${NAME}, and a literal "${" as "$${"`)
		return ""
	}
	name := strings.Trim(ref, "${}")
	value, ok := d.env(name)
	if !ok {
		d.reject(p, fmt.Sprintf("the environment variable %s is not set", name))
	}
	if !d.spend(len(value)) {
		return ""
	}
	return value
}

// setScalar sets v from text. It returns a description of the form that v takes, and whether text has it.
func setScalar(v reflect.Value, text string) (form string, ok bool) {
	word := strings.ToLower(strings.TrimSpace(text))
	number := strings.ReplaceAll(word, "_", "")
	switch {
	case v.Type() == reflect.TypeFor[time.Duration]():
		d, err := time.ParseDuration(strings.TrimSpace(text))
		v.SetInt(int64(d))
		return "a duration with a unit, such as 500ms, 30s, 2m or 1h", err == nil
	case v.Type() == reflect.TypeFor[weir.Bytes]():
		n, ok := parseBytes(number)
		v.SetInt(int64(n))
		return "a size, such as 65536, 500kB or 64MiB", ok
	case v.CanInt():
		n, err := strconv.ParseInt(number, 10, v.Type().Bits())
		v.SetInt(n)
		return "a whole number, such as 500 or 30_000", err == nil
	case v.CanFloat():
		x, err := strconv.ParseFloat(number, 64)
		v.SetFloat(x)
		return "a number, such as 2 or 0.5", err == nil
	case v.Kind() == reflect.Bool:
		b, ok := parseBool(word)
		v.SetBool(b)
		return "true or false", ok
	default:
		v.SetString(text)
		return "text", true
	}
}

// parseBool also takes the words of YAML 1.1, which people still write.
func parseBool(word string) (value, ok bool) {
	switch word {
	case "true", "yes", "on":
		return true, true
	case "false", "no", "off":
		return false, true
	}
	return false, false
}

// byteUnits gives the size of each unit, by its name in lower case.
var byteUnits = map[string]float64{
	"": 1, "b": 1,
	"kb": 1e3, "mb": 1e6, "gb": 1e9,
	"kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30,
}

// maxExactFloat is where a float64 ceases to hold every whole number.
const maxExactFloat = 1 << 53

// parseBytes reads a size such as "1.5 mib", which must be in lower case.
func parseBytes(word string) (weir.Bytes, bool) {
	number := strings.TrimRight(word, "kmgib")
	unit, known := byteUnits[word[len(number):]]
	x, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if err != nil || !known {
		return 0, false
	}
	if unit == 1 && strings.Contains(number, ".") {
		// A fraction of a byte, as in 64.000, is more likely a thousands separator.
		return 0, false
	}
	size := x * unit
	if math.IsNaN(size) || math.Abs(size) >= maxExactFloat {
		return 0, false
	}
	return weir.Bytes(math.Round(size)), true
}

// formatBytes writes n exactly, in the largest binary unit that divides it.
func formatBytes(n weir.Bytes) string {
	unit := ""
	for _, larger := range []string{"KiB", "MiB", "GiB"} {
		if n == 0 || n%1024 != 0 {
			break
		}
		n /= 1024
		unit = larger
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

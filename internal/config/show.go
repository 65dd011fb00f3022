package config

import (
	"cmp"
	"fmt"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/weir/weir"
)

const (
	mask = "xxxxx" // as in [url.URL.Redacted]

	legend = `# The settings in effect, with secrets masked. Where one is not shown:
#   first_token  is 5m while another model is at hand, and does not apply to the last model
#   burst        is a second's worth of rpm, and at least 1
#   other limits are learned from the provider
#   a breaker    with neither consecutive_failures nor failure_rate has the default form

`
)

// inlineDepth is the depth from which a section is written on one line, as a model's timeouts are.
const inlineDepth = 3

// Show returns the settings in effect as YAML. It parses to the same settings, but for the secrets.
func (f File) Show() (string, error) {
	resolved, err := f.withEngineDefaults()
	if err != nil {
		return "", err
	}
	resolved.Models = withParamsMasked(resolved.Models, f.fromVariables)
	const noWrapping = -1
	root := encode(reflect.ValueOf(resolved), "", 0)
	out, err := yaml.Dump(root, yaml.WithLineWidth(noWrapping), yaml.WithQuotePreference(yaml.QuoteDouble))
	if err != nil {
		return "", err
	}
	listed, err := showPrices(resolved.Config)
	return legend + string(out) + listed, err
}

// withEngineDefaults returns a copy of f with the engine's settings as the engine resolves them.
func (f File) withEngineDefaults() (File, error) {
	engine, err := f.Engine().Resolve()
	if err != nil {
		return File{}, err
	}
	clients := map[string]Client{}
	for name, client := range f.Clients {
		client.Client = engine.Clients[name]
		clients[name] = client
	}
	f.Config = engine
	f.Clients = clients
	return f, nil
}

// withParamsMasked returns a copy of models in which params set none of the secrets.
func withParamsMasked(models map[string]weir.Model, secrets []string) map[string]weir.Model {
	masked := map[string]weir.Model{}
	for name, m := range models {
		if m.Params != nil {
			params := *m.Params
			params.Set = maskObject(params.Set, secrets)
			m.Params = &params
		}
		masked[name] = m
	}
	return masked
}

// encode returns the node for v, which is at the given depth. secret is the tag of the field that holds v.
func encode(v reflect.Value, secret string, depth int) *yaml.Node {
	v = reflect.Indirect(v)
	switch v.Kind() {
	case reflect.Struct:
		n := collectionNode(yaml.MappingNode, depth)
		for f, field := range fields(v) {
			if isSet(v, field) {
				n.Content = append(n.Content, stringNode(keyOf(f)), encode(field, f.Tag.Get("secret"), depth+1))
			}
		}
		return n
	case reflect.Map:
		n := collectionNode(yaml.MappingNode, depth)
		byName := func(a, b reflect.Value) int { return cmp.Compare(a.String(), b.String()) }
		for _, name := range slices.SortedFunc(v.Seq(), byName) {
			n.Content = append(n.Content, stringNode(name.String()), encode(v.MapIndex(name), secret, depth+1))
		}
		return n
	case reflect.Slice:
		n := collectionNode(yaml.SequenceNode, depth)
		for _, item := range v.Seq2() {
			n.Content = append(n.Content, encode(item, secret, depth+1))
		}
		return n
	case reflect.Interface:
		if v.IsNil() {
			return &yaml.Node{Kind: yaml.ScalarNode, Value: "null"}
		}
		return encode(v.Elem(), secret, depth)
	case reflect.String:
		// The escape keeps a literal "${" from being read back as a variable.
		return stringNode(strings.ReplaceAll(redact(v.String(), secret), "${", "$${"))
	default:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: format(v.Interface())}
	}
}

// isSet reports whether a field of the struct parent holds a setting. Zero usually means that it does not.
func isSet(parent, field reflect.Value) bool {
	switch {
	case field.CanFloat():
		return true // A price of zero means free.
	case parent.Type() == reflect.TypeFor[Drain]():
		return true // A timeout of zero means none, and would be read back as the default if left out.
	case field.Kind() == reflect.Map:
		return field.Len() > 0
	default:
		return !field.IsZero()
	}
}

func collectionNode(kind yaml.Kind, depth int) *yaml.Node {
	n := &yaml.Node{Kind: kind}
	if depth >= inlineDepth {
		n.Style = yaml.FlowStyle
	}
	return n
}

// stringNode is tagged, so that a string such as "null" or "1" is written in quotes.
func stringNode(s string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: s}
}

// redact masks as much of s as its field's secret tag asks for.
func redact(s, secret string) string {
	switch secret {
	case "":
		return s
	case "url":
		return redactURL(s)
	default:
		return mask
	}
}

// redactURL masks the password and the values in the query. It keeps Azure's api-version, which is no
// secret and is worth seeing.
func redactURL(s string) string {
	u, err := url.Parse(s)
	if err != nil {
		return mask
	}
	query := u.Query()
	for name := range query {
		if name != "api-version" {
			query.Set(name, mask)
		}
	}
	u.RawQuery = query.Encode()
	return u.Redacted()
}

// format writes a value that is not a string, in a form that setScalar reads.
func format(v any) string {
	switch v := v.(type) {
	case time.Duration:
		return formatDuration(v)
	case weir.Bytes:
		return formatBytes(v)
	}
	return fmt.Sprint(v)
}

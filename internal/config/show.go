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

// Show returns the settings in effect as YAML. It parses to the same settings, but for the secrets.
func (f File) Show() (string, error) {
	var err error
	if f.Config, err = f.Engine().Resolve(); err != nil {
		return "", err
	}
	clients := map[string]Client{}
	for name, k := range f.Clients {
		clients[name] = Client{k.Key, f.Config.Clients[name]}
	}
	f.Clients = clients
	out, err := yaml.Dump(encode(reflect.ValueOf(f), "", 0), yaml.WithLineWidth(-1), yaml.WithQuotePreference(yaml.QuoteDouble))
	return legend + string(out), err
}

// encode returns the node for v, which is at the given depth and has the given secret tag.
func encode(v reflect.Value, secret string, depth int) *yaml.Node {
	n := &yaml.Node{Kind: yaml.MappingNode}
	if depth >= 3 { // such as a model's timeouts, which read best on one line
		n.Style = yaml.FlowStyle
	}
	switch v = reflect.Indirect(v); v.Kind() {
	case reflect.Struct:
		for f, field := range fields(v) {
			// Zero means unset, except in a price or a drain.
			if !field.IsZero() && (field.Kind() != reflect.Map || field.Len() > 0) || field.CanFloat() || v.Type() == reflect.TypeFor[Drain]() {
				n.Content = append(n.Content, text(keyOf(f)), encode(field, f.Tag.Get("secret"), depth+1))
			}
		}
	case reflect.Map:
		for _, name := range slices.SortedFunc(v.Seq(), func(a, b reflect.Value) int { return cmp.Compare(a.String(), b.String()) }) {
			n.Content = append(n.Content, text(name.String()), encode(v.MapIndex(name), secret, depth+1))
		}
	case reflect.Slice:
		n.Kind = yaml.SequenceNode
		for _, item := range v.Seq2() {
			n.Content = append(n.Content, encode(item, secret, depth+1))
		}
	case reflect.String:
		return text(strings.ReplaceAll(conceal(v.String(), secret), "${", "$${"))
	default:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: format(v.Interface())}
	}
	return n
}

func text(s string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: s} }

func conceal(s, secret string) string {
	if secret == "" {
		return s
	}
	if u, err := url.Parse(s); secret == "url" && err == nil {
		query := u.Query()
		for name := range query {
			if name != "api-version" {
				query.Set(name, mask)
			}
		}
		u.RawQuery = query.Encode()
		return u.Redacted()
	}
	return mask
}

func format(v any) string {
	switch v := v.(type) {
	case time.Duration:
		return formatDuration(v)
	case weir.Bytes:
		return formatBytes(v)
	}
	return fmt.Sprint(v)
}

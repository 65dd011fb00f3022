package weirredis

import (
	"net/url"

	"github.com/valkey-io/valkey-go"
)

// withSentinel completes the settings for reaching the sentinels, if the URL names a master_set. The
// URL's own user and password are the primary's, because sentinels often have others, or none.
func withSentinel(option valkey.ClientOption, rawURL string) valkey.ClientOption {
	parsed, err := url.Parse(rawURL)
	if err != nil || option.Sentinel.MasterSet == "" {
		return option
	}
	query := parsed.Query()
	option.Sentinel.Username = query.Get("sentinel_username")
	option.Sentinel.Password = query.Get("sentinel_password")
	option.Sentinel.TLSConfig = option.TLSConfig
	return option
}

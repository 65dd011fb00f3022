package probe

import (
	"strings"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/errcode"
	"github.com/weir/weir/internal/wire/fault"
)

// diagnosis is what is wrong with a model, and how to mend it.
type diagnosis struct{ finding, remedy string }

var (
	noCredentials = diagnosis{"no credentials",
		"Give this machine the cloud's credentials, or the provider an api_key or a readable api_key_file."}
	badKey = diagnosis{"key refused",
		"Check that the provider's key or credentials are current, are meant for this address, and may use this model."}
	noModel = diagnosis{"no such model",
		"Set the model's name to the provider's own name for it, and check that this account and region have it."}
	noCredit = diagnosis{"no credit",
		"Add credit or raise the account's limit. If a daily quota is spent, wait for it to renew."}
	throttled = diagnosis{"throttled",
		"The provider has no room for a call just now. Probe again in a minute, or ask for a higher rate limit."}
	timedOut = diagnosis{"timeout",
		"Check the host, the proxy and any firewall. If the model is only slow, raise the timeout named above."}
	badProxy = diagnosis{"proxy failed",
		"Check the provider's proxy, or else HTTPS_PROXY, HTTP_PROXY and NO_PROXY."}
	noHost = diagnosis{"DNS failed",
		"Check the spelling of the host in base_url, or of the region, and this machine's DNS."}
	badTLS = diagnosis{"TLS failed",
		"Check the scheme and host in base_url. If the certificate is from a private authority, name that in ca_file."}
	noListener = diagnosis{"connection refused",
		"Check the host and port in base_url, and that the server is running."}
	badPath = diagnosis{"wrong path",
		"Check that base_url ends with the API's version, as in /v1, and that api and the model's name are right."}
	badConnection = diagnosis{"connection failed",
		"Check base_url, and the network between this machine and the provider."}
	badRequest = diagnosis{"request refused",
		"Check the model's params and endpoint, and the provider's api, headers and cap_field."}
	providerFailing = diagnosis{"provider failed",
		"The trouble seems to be the provider's. Probe again later."}
)

// diagnose returns the first diagnosis that fits a call which has failed.
func diagnose(o *outcome) diagnosis {
	verdict := o.end.Verdict
	switch {
	case o.refusesKey():
		return badKey
	case o.end.Reason == errcode.Credentials:
		return noCredentials
	case o.refused == fault.RefusedModel:
		return noModel
	case verdict == weir.Exhausted:
		return noCredit
	case verdict == weir.Throttled:
		return throttled
	case verdict == weir.Stalled, verdict == weir.Abandoned:
		return timedOut
	case o.failedWith("proxyconnect", "socks connect", "Proxy Authentication"):
		return badProxy
	case o.failedWith("lookup "):
		return noHost
	case o.failedWith("tls:", "x509:", "HTTPS client"), strings.Contains(o.message, "HTTP request to an HTTPS server"):
		return badTLS
	case o.failedWith("refused"):
		return noListener
	case o.lacksPath(), o.failedWith("redirect"), strings.Contains(o.message, "is not JSON"):
		return badPath // A site's front page answers any path with a redirect or with HTML.
	case o.failedWith("connection"):
		return badConnection
	case verdict == weir.CallerFault, verdict == weir.TooLarge:
		return badRequest
	}
	return providerFailing
}

package host

import (
	"context"
	"maps"
	"net/http"

	"github.com/weir/weir/internal/credential"
	"github.com/weir/weir/internal/redact"
	"github.com/weir/weir/internal/wire/format"
)

// This file is about credentials that change, and so are put in a request only as it leaves.

// UseCredentials has a new host authorise its requests with a cloud's credentials.
func (h *Host) UseCredentials(source credential.Source) {
	h.secrets = h.secrets.Growing()
	h.keeper = credential.NewCache(source, h.settings.Region, h.secrets)
}

// UseKeyFile has a new host authorise its requests with the key in a file, which must hold one now.
func (h *Host) UseKeyFile(path string) error {
	h.secrets = h.secrets.Growing()
	file, err := credential.OpenFile(path, h.secrets)
	if err != nil {
		return err
	}
	h.keeper = file
	return nil
}

// HasChangingCredentials reports whether a prepared request has yet to pass through [Host.Authorize].
func (h *Host) HasChangingCredentials() bool { return h.keeper != nil }

// FileKey returns the key that the host's file holds now, or nil if it has no file.
func (h *Host) FileKey() *credential.Grant {
	if file, ok := h.keeper.(*credential.File); ok {
		return file.Current()
	}
	return nil
}

// Proof is what one request was authorised with.
type Proof struct {
	Grant *credential.Grant
	// Signature is the request's own secret, if it was signed.
	Signature redact.Secrets
}

// Authorize puts the current credentials in out, whose address and body are final. It may have to wait
// for them, until out's context ends.
func (h *Host) Authorize(out *http.Request, e *format.Endpoint, body [][]byte) (Proof, error) {
	grant, err := h.keeper.Get(out.Context())
	if err != nil {
		return Proof{}, err
	}
	maps.Copy(out.Header, grant.Header)
	maps.Copy(out.Header, h.header) // The operator's word comes before the credentials' own.

	var signature string
	switch {
	case grant.Key != "":
		h.setKey(out.Header, e, grant.Key)
	case grant.Token != "":
		out.Header.Set(authorization, "Bearer "+grant.Token)
	default:
		signing := credential.Signing{Service: awsService(h.base), Region: h.settings.Region, Body: body}
		signature, err = grant.Sign(out, signing)
	}
	return Proof{Grant: grant, Signature: redact.SecretsOf(signature, nil)}, err
}

// Renew is told that the server has refused a request's credentials, and reports whether there are
// others to try now.
func (h *Host) Renew(ctx context.Context, refused Proof) (bool, error) {
	return h.keeper.Renew(ctx, refused.Grant)
}

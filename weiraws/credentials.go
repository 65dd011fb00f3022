// Package weiraws lets a [weir.Transport] call Amazon Bedrock with the credentials that AWS's own tools
// would use.
package weiraws

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/smithy-go"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/credential"
)

const (
	apiKeyVariable    = "AWS_BEARER_TOKEN_BEDROCK"
	payloadHashHeader = "X-Amz-Content-Sha256"
	unsignedPayload   = "UNSIGNED-PAYLOAD"
)

// Credentials returns those for a provider whose Cloud is [weir.Bedrock]: the API key in
// AWS_BEARER_TOKEN_BEDROCK, or else the first that AWS's default chain finds. Nothing is looked for
// until a call needs it.
func Credentials() weir.Credentials { return chain{} }

type chain struct{}

func (chain) Cloud() string { return string(weir.Bedrock) }

// Fetch loads the configuration anew, and so sees a profile that a tool has rewritten. It leaves the
// configuration's own bearer token alone: under SSO that is the user's login, and not for Bedrock.
func (chain) Fetch(ctx context.Context, region string) (*credential.Grant, error) {
	if key := strings.TrimSpace(os.Getenv(apiKeyVariable)); key != "" {
		return &credential.Grant{Token: key, Secrets: []string{key}}, nil
	}
	settings, err := config.LoadDefaultConfig(ctx, config.WithDefaultRegion(region))
	if err != nil {
		return nil, explain(err)
	}
	keys, err := settings.Credentials.Retrieve(ctx)
	if err != nil {
		return nil, explain(err)
	}

	s := signer{v4: v4.NewSigner(), keys: keys, defaultRegion: settings.Region}
	grant := &credential.Grant{Sign: s.sign, Secrets: []string{keys.AccessKeyID, keys.SecretAccessKey, keys.SessionToken}}
	if keys.CanExpire {
		grant.Expires = keys.Expires
	}
	return grant, nil
}

// explain words an error of the chain without what a program or a server has answered.
func explain(err error) error {
	if _, ok := errors.AsType[*processcreds.ProviderError](err); ok {
		return errors.New("the AWS profile's credential_process failed, or printed no credentials")
	}
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		return fmt.Errorf("the AWS credential chain was refused: %s", cmp.Or(refusal.ErrorCode(), "no reason given"))
	}
	return fmt.Errorf("the AWS credential chain found none: %w", err)
}

// signer signs requests with one set of keys.
type signer struct {
	v4            *v4.Signer
	keys          aws.Credentials
	defaultRegion string
}

// sign covers the address, the body, its type and AWS's own headers. The others, such as those of a
// trace, may be changed by a transport or a proxy on the way.
func (s signer) sign(r *http.Request, what credential.Signing) (string, error) {
	r.Header.Del(payloadHashHeader) // The caller's would be that of another body.
	hash := unsignedPayload
	if passesUnread := what.Body == nil && r.Body != nil && r.Body != http.NoBody; passesUnread {
		r.Header.Set(payloadHashHeader, hash)
	} else {
		hash = hashOf(what.Body)
	}

	covered := *r
	covered.Header = http.Header{}
	for name, values := range r.Header {
		if name == "Content-Type" || strings.HasPrefix(name, "X-Amz") {
			covered.Header[name] = values
		}
	}
	// The signer writes into the values that it finds, and these belong to the caller.
	covered.Header = covered.Header.Clone()
	region := cmp.Or(what.Region, s.defaultRegion)
	if err := s.v4.SignHTTP(r.Context(), s.keys, &covered, hash, what.Service, region, time.Now()); err != nil {
		return "", err
	}
	maps.Copy(r.Header, covered.Header)
	_, signature, _ := strings.Cut(r.Header.Get("Authorization"), "Signature=")
	return signature, nil
}

func hashOf(pieces [][]byte) string {
	hash := sha256.New()
	for _, piece := range pieces {
		hash.Write(piece)
	}
	return hex.EncodeToString(hash.Sum(nil))
}

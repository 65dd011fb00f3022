// Package weirazure lets a [weir.Transport] call Azure OpenAI and Microsoft Foundry with Entra ID.
package weirazure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/credential"
)

const (
	scope             = "https://ai.azure.com/.default"
	authorityVariable = "AZURE_AUTHORITY_HOST"
)

// Credentials returns those for a provider whose Cloud is [weir.Azure]: the first that Azure's default
// chain finds, which AZURE_TOKEN_CREDENTIALS can narrow. Nothing is looked for until a call needs it.
func Credentials() weir.Credentials { return chain{} }

type chain struct {
	transport policy.Transporter // nil for the SDK's own
}

func (chain) Cloud() string { return string(weir.Azure) }

// Fetch builds the chain anew, since one that was kept would give its old token again.
func (c chain) Fetch(ctx context.Context, _ string) (*credential.Grant, error) {
	identity, err := azidentity.NewDefaultAzureCredential(&azidentity.DefaultAzureCredentialOptions{
		ClientOptions: policy.ClientOptions{Transport: c.transport},
		// Discovery asks Microsoft's public login host to vouch for the authority. One that the operator
		// has named needs no such word, and may be on a network that cannot reach that host.
		DisableInstanceDiscovery: os.Getenv(authorityVariable) != "",
	})
	if err != nil {
		return nil, err
	}
	token, err := identity.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{scope}})
	if err != nil {
		return nil, explain(err)
	}
	if token.Token == "" {
		return nil, errors.New("the Entra ID token endpoint answered without a token")
	}
	return &credential.Grant{Token: token.Token, Secrets: []string{token.Token}, Expires: token.ExpiresOn}, nil
}

// errorCode matches the names under which Microsoft documents the errors of Entra ID.
var errorCode = regexp.MustCompile(`AADSTS\d+`)

// explain keeps only the status and the code of a refusal, whose body may echo the request.
func explain(err error) error {
	refusal, ok := errors.AsType[*azidentity.AuthenticationFailedError](err)
	if !ok || refusal.RawResponse == nil {
		return err
	}
	code := cmp.Or(errorCode.FindString(err.Error()), "no reason given")
	return fmt.Errorf("the Entra ID token endpoint answered with status %d: %s", refusal.RawResponse.StatusCode, code)
}

// Package weirgcp lets a [weir.Transport] call Vertex AI with Google's application default credentials.
package weirgcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/credential"
)

const (
	scope                = "https://www.googleapis.com/auth/cloud-platform"
	quotaProjectVariable = "GOOGLE_CLOUD_QUOTA_PROJECT"
	quotaProjectHeader   = "X-Goog-User-Project"
)

// Credentials returns those for a provider whose Cloud is [weir.Vertex]: the file that
// GOOGLE_APPLICATION_CREDENTIALS names, gcloud's, or the machine's service account. Nothing is looked
// for until a call needs it.
func Credentials() weir.Credentials { return defaults{} }

type defaults struct{}

func (defaults) Cloud() string { return string(weir.Vertex) }

// Fetch finds the credentials anew, since a token source that was kept would give its old token again.
func (defaults) Fetch(ctx context.Context, _ string) (*credential.Grant, error) {
	if deadline, ok := ctx.Deadline(); ok {
		// A service account's exchange takes its client from the context, but does not end with it.
		ctx = context.WithValue(ctx, oauth2.HTTPClient, &http.Client{Timeout: time.Until(deadline)})
	}
	found, err := google.FindDefaultCredentials(ctx, scope)
	if err != nil {
		return nil, err
	}
	token, err := found.TokenSource.Token()
	if err != nil {
		return nil, explain(err)
	}
	if token.AccessToken == "" {
		return nil, errors.New("the Google token endpoint answered without a token")
	}

	grant := &credential.Grant{Token: token.AccessToken, Secrets: []string{token.AccessToken}, Expires: token.Expiry}
	if project := cmp.Or(os.Getenv(quotaProjectVariable), gjson.GetBytes(found.JSON, "quota_project_id").Str); project != "" {
		grant.Header = http.Header{quotaProjectHeader: {project}}
	}
	return grant, nil
}

// federationRefusal matches how the library reports a refusal on the way to a federated or impersonated
// token, for which it has no type.
var federationRefusal = regexp.MustCompile(`(?s)status code (\d+): (.*)`)

// explain keeps only the status and the code of a refusal, whose body may echo the request.
func explain(err error) error {
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		code := cmp.Or(refusal.ErrorCode, codeIn(string(refusal.Body)))
		return fmt.Errorf("the Google token endpoint answered with status %d: %s", refusal.Response.StatusCode, code)
	}
	if match := federationRefusal.FindStringSubmatch(err.Error()); match != nil {
		return fmt.Errorf("a token endpoint answered with status %s: %s", match[1], codeIn(match[2]))
	}
	return err
}

// codeIn returns the code of an error in OAuth's shape, or in Google's own.
func codeIn(body string) string {
	return cmp.Or(gjson.Get(body, "error").Str, gjson.Get(body, "error.status").Str, "no reason given")
}

package e2e

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
)

// cloudVariables begin the names of the variables that lead a cloud's SDK to credentials.
var cloudVariables = []string{"AWS_", "AZURE_", "GOOGLE_", "GCE_", "CLOUDSDK_", "ANTHROPIC_"}

// shutOffClouds keeps this process, and every child that inherits its environment, from the machine's
// own cloud credentials, and from the metadata addresses and login hosts that the default chains try.
// The directory holds none of the files that are named in it.
func shutOffClouds(dir string) (stop func()) {
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		for _, prefix := range cloudVariables {
			if strings.HasPrefix(name, prefix) {
				_ = os.Unsetenv(name)
			}
		}
	}
	// Google's libraries have no switch for their probe, but can be given another address for it.
	noMetadata := httptest.NewServer(http.NotFoundHandler())
	for name, value := range map[string]string{
		"AWS_EC2_METADATA_DISABLED":      "true",
		"AWS_CONFIG_FILE":                os.DevNull,
		"AWS_SHARED_CREDENTIALS_FILE":    os.DevNull,
		"GCE_METADATA_HOST":              noMetadata.Listener.Addr().String(),
		"GOOGLE_APPLICATION_CREDENTIALS": filepath.Join(dir, "no-credentials.json"),
		"AZURE_TOKEN_CREDENTIALS":        "EnvironmentCredential",
	} {
		if err := os.Setenv(name, value); err != nil {
			panic(err)
		}
	}
	return noMetadata.Close
}

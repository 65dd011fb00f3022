package testenv

import (
	"os"
	"strings"
	"testing"
)

// ConfineCredentials keeps the clouds' default credential chains from the user's own credentials, from
// metadata addresses and from login hosts. Whatever they still ask for goes to mock, the URL of a
// server on loopback.
func ConfineCredentials(t *testing.T, mock string) {
	t.Helper()
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		for _, prefix := range []string{"AWS_", "AZURE_", "GOOGLE_", "GCE_", "CLOUDSDK_", "MSAL_"} {
			if strings.HasPrefix(name, prefix) {
				t.Setenv(name, "") // This has it restored.
				os.Unsetenv(name)
			}
		}
	}
	home := t.TempDir()
	_, mockHost, _ := strings.Cut(mock, "://")
	for name, value := range map[string]string{
		"HOME":                        home,
		"APPDATA":                     home,
		"AWS_EC2_METADATA_DISABLED":   "true",
		"AWS_ENDPOINT_URL":            mock,
		"AWS_CONFIG_FILE":             os.DevNull,
		"AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
		"GCE_METADATA_HOST":           mockHost,
		"AZURE_TOKEN_CREDENTIALS":     "EnvironmentCredential",
		"AZURE_AUTHORITY_HOST":        mock,
	} {
		t.Setenv(name, value)
	}
}

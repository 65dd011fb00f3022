package host

import (
	"cmp"

	"github.com/weir/weir/internal/wire/gemini"
	"github.com/weir/weir/internal/wire/openai"
)

// azure is Azure OpenAI and Microsoft Foundry. All of its endpoints are plain, on a host that is named for
// the customer's resource.
type azure struct{}

func (azure) check(s Settings) (problems []Problem) {
	if s.BaseURL == "" {
		problems = append(problems, Problem{"base_url", "is required on azure, as in https://RESOURCE.openai.azure.com/openai/v1"})
	}
	if s.Region != "" {
		problems = append(problems, Problem{"region", "has no effect on azure, where base_url names the resource"})
	}
	if s.API == gemini.API {
		problems = append(problems, Problem{"api", "must be openai or anthropic on azure"})
	}
	return problems
}

func (azure) complete(s Settings) Settings {
	s.API = cmp.Or(s.API, apiAt(s.BaseURL))
	if !hasPath(s.BaseURL) {
		s.BaseURL = withPath(s.BaseURL, plainPaths[s.API])
	}
	if s.API == openai.API {
		s.Vendor = cmp.Or(s.Vendor, "azure") // A private endpoint may have any name.
	}
	return s
}

// envelope is never needed, since complete leaves no base URL without a path.
func (azure) envelope(Settings) envelope { return envelope{} }

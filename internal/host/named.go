package host

import (
	"net/url"
	"strings"

	"github.com/weir/weir/internal/wire/gemini"
	"github.com/weir/weir/internal/wire/openai"
)

// namedPath returns the path below the base URL for a request that is not a model call, and is here
// because of the model that it names. The caller, whose URL is u, may have written it for another server.
func (h *Host) namedPath(u *url.URL, c Call) string {
	n := c.Named
	endsInOpenAI := strings.HasSuffix(h.base.Path, compatiblePath)
	var front string
	if h.settings.API == gemini.API && c.Endpoint.API == openai.API && n.Method == "" {
		front = compatiblePath
	}
	switch {
	case !n.Inference:
		return h.otherPath(u.Path)
	case n.Ending == "":
		return front + "/models/" + c.Model + n.Method
	case endsInOpenAI && (h.vendor.Deployments || n.ByDeployment()):
		return deploymentsPath + c.Model + n.Ending
	}
	return front + n.Ending
}

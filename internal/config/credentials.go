package config

import (
	"github.com/weir/weir"
	"github.com/weir/weir/weiraws"
	"github.com/weir/weir/weirazure"
	"github.com/weir/weir/weirgcp"
)

// withCredentials gives a cloud's provider that has no key the cloud's default credentials. They do
// nothing until a call needs them, and are equal from one reload to the next.
func withCredentials(p weir.Provider) weir.Provider {
	if p.APIKey != "" || p.APIKeyFile != "" {
		return p
	}
	switch p.Cloud {
	case weir.Bedrock:
		p.Credentials = weiraws.Credentials()
	case weir.Vertex:
		p.Credentials = weirgcp.Credentials()
	case weir.Azure:
		p.Credentials = weirazure.Credentials()
	}
	return p
}

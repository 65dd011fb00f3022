package gemini

import (
	"bytes"
	"encoding/base64"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/weir/weir/internal/wire/ir"
)

// googleDomains are those whose files and videos only Gemini can read.
var googleDomains = []string{"generativelanguage.googleapis.com", "youtube.com", "youtu.be"}

func (d *requestDecoder) readInlineData() ir.Part {
	source := d.readSource("inlineData")
	d.require(source.MediaType != "", "inlineData.mimeType", "given")
	d.require(len(source.Data) > 0, "inlineData.data", "given")

	// Few formats take a file of text, but all take what it says.
	if strings.HasPrefix(source.MediaType, "text/") {
		text, err := base64.StdEncoding.AppendDecode(nil, source.Data)
		if err == nil && utf8.Valid(text) {
			return ir.Part{Kind: ir.Words, Text: ir.Quote(text)}
		}
	}
	return ir.Part{Kind: ir.Media, Source: source}
}

func (d *requestDecoder) readFileData() ir.Part {
	source := d.readSource("fileData")
	d.require(len(source.URL) > 0, "fileData.fileUri", "given")
	switch {
	case !isPublic(source.URL.String()):
		d.take(fileOfGoogles, nil)
	case source.MediaType == "":
		d.take(fileUntyped, nil)
	}
	return ir.Part{Kind: ir.Media, Source: source}
}

func (d *requestDecoder) readSource(name string) *ir.Source {
	var source ir.Source
	for key := range d.fields(name) {
		switch field := name + "." + key; field {
		case "inlineData.mimeType", "fileData.mimeType":
			source.MediaType = strings.ToLower(d.plain(field))
		case "inlineData.displayName", "fileData.displayName":
			source.Filename = d.text(field)
		case "inlineData.data":
			source.Data = standardBase64(d.text(field).Plain())
			d.require(source.Data != nil, field, "base64")
		case "fileData.fileUri":
			source.URL = d.text(field)
		default:
			d.takeValue(field)
		}
	}
	return &source
}

// isPublic reports whether another vendor could fetch a file from that address.
func isPublic(address string) bool {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "https" && u.Scheme != "http" {
		return false
	}
	host := "." + strings.ToLower(u.Hostname())
	return !slices.ContainsFunc(googleDomains, func(domain string) bool { return strings.HasSuffix(host, "."+domain) })
}

// standardBase64 returns a copy of data in the standard alphabet and with padding, or nil if it is not base64.
// Gemini also takes the alphabet for URLs, which its Python SDK sends.
func standardBase64(data []byte) ir.Text {
	const quantum = 4
	standard := make([]byte, 0, len(data)+quantum)
	for _, c := range bytes.TrimRight(data, "=\r\n") {
		switch digit := base64Digits[c]; {
		case digit != 0:
			standard = append(standard, digit)
		case c != '\r' && c != '\n':
			return nil
		}
	}
	for len(standard)%quantum != 0 {
		standard = append(standard, '=')
	}
	return standard
}

// base64Digits gives the standard digit for each one of either alphabet, and zero for any other byte.
var base64Digits = func() (digits [256]byte) {
	for _, c := range []byte("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/") {
		digits[c] = c
	}
	digits['-'] = '+'
	digits['_'] = '/'
	return digits
}()

package batch

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"

	"github.com/weir/weir/internal/wire/jsonscan"
)

// checksum tells whether a request has changed. The output stores two for each row, so the ways that
// they are made are part of its format.
type checksum [8]byte

func (c checksum) String() string { return hex.EncodeToString(c[:]) }

// fingerprintOf is the same for every spelling of a request.
func fingerprintOf(url string, body []byte) checksum {
	if !canRespell(body) {
		return checksumOf(url, body)
	}
	return canonical.sum(url, body)
}

// checksumOf overlooks only spacing. It is what the first release stored, and needs in order to read an output.
func checksumOf(url string, body []byte) checksum {
	text := bytes.NewBufferString(url + "\n")
	if err := json.Compact(text, body); err != nil {
		text.Write(body)
	}
	return sumOf(text.Bytes())
}

// sum returns the checksumOf a request that is spelled so.
func (sp spelling) sum(url string, body []byte) checksum {
	text := make([]byte, 0, len(url)+1+len(body))
	text = append(text, url+"\n"...)
	return sumOf(sp.appendValue(text, nil, body))
}

func sumOf(text []byte) checksum {
	sum := sha256.Sum256(text)
	return checksum(sum[:])
}

// canRespell reports whether body is JSON that is not nested too deeply.
func canRespell(body []byte) bool {
	s := jsonscan.New(body, jsonscan.MaxDepth)
	s.Skip()
	return s.End() == nil
}

// oldChecksums judges the results that have no fingerprint.
//
// Such a result holds the checksum of its request as it was then spelled. If the input has been saved
// again, that spelling is lost, but programs have only a few. A row is unchanged if any of them gives the
// checksum. That is proof, so no change is overlooked, but a rare spelling may be taken for a change.
type oldChecksums struct {
	job       *Job
	unchanged map[idDigest]checksum // nil until it is first needed, since it takes a reading of both files
}

// match reports whether the input still has the request that r answers.
func (o *oldChecksums) match(r *result) (bool, error) {
	if o.unchanged == nil {
		if err := o.load(); err != nil {
			return false, err
		}
	}
	sum, found := o.unchanged[digestOf(r.CustomID)]
	return found && sum.String() == r.Weir.Checksum, nil
}

// load gathers the checksums from the output, and strikes out those whose rows have changed.
func (o *oldChecksums) load() error {
	o.unchanged = map[idDigest]checksum{}
	for l, err := range readFrom(o.job.Output, o.job.resultLines) {
		if err != nil {
			return err
		}
		r, _ := decodeResult(l.text) // readOutput reports a line that is no result.
		sum, _ := hex.DecodeString(r.Weir.Checksum)
		if r.Weir.Fingerprint == "" && len(sum) == len(checksum{}) {
			o.unchanged[digestOf(r.CustomID)] = checksum(sum)
		}
	}

	spellings := usualSpellings()
	for r, err := range o.job.rows() {
		if err != nil {
			return err
		}
		digest := digestOf(r.id)
		if sum, found := o.unchanged[digest]; found && !couldGive(r, sum, spellings) {
			delete(o.unchanged, digest)
		}
	}
	return nil
}

// couldGive reports whether some spelling of r has that checksum. It moves that spelling to the front, since
// one program most likely wrote the whole file.
func couldGive(r *row, sum checksum, spellings []spelling) bool {
	if checksumOf(r.url, r.body) == sum {
		return true
	}
	if !canRespell(r.body) {
		return false
	}
	for i, sp := range spellings {
		if sp.sum(r.url, r.body) == sum {
			spellings[0], spellings[i] = sp, spellings[0]
			return true
		}
	}
	return false
}

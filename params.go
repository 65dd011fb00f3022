package weir

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"

	"github.com/weir/weir/internal/wire"
	"github.com/weir/weir/internal/wire/format"
)

// maxParams bounds the fields that one model drops and sets, since each takes a pass over every body.
const maxParams = 64

func (p *Params) validate(s setting) {
	s.check(len(p.Drop)+len(p.Set) <= maxParams, "may drop and set at most %d fields", maxParams)
	s.at("max_output").check(p.MaxOutput <= format.MaxCap, "must be at most %d tokens", format.MaxCap)
	for i, field := range p.Drop {
		err := wire.CheckParam(field)
		s.at("drop", strconv.Itoa(i)).check(err == nil, "%v", err)
	}
	for field, v := range p.Set {
		err := wire.CheckParam(field)
		s.at("set", field).check(err == nil, "%v", err)
		_, err = json.Marshal(v)
		s.at("set", field).check(err == nil, "must be a value that JSON can hold")
	}
}

// forPlans returns valid params in the form that plans apply, which shares no memory with p. It returns
// nil if p is nil or changes nothing.
func (p *Params) forPlans() *wire.Params {
	if p == nil || len(p.Drop) == 0 && len(p.Set) == 0 && p.MaxOutput == 0 {
		return nil
	}
	params := &wire.Params{Drop: slices.Clone(p.Drop), MaxOutput: p.MaxOutput}
	// In sorted order an object is set before any field within it.
	for _, field := range slices.Sorted(maps.Keys(p.Set)) {
		encoded, _ := json.Marshal(p.Set[field])
		params.Set = append(params.Set, wire.Param{Field: field, Value: encoded})
	}
	return params
}

// paramsStatus describes p, which may be nil.
func paramsStatus(p *wire.Params) (status ParamsStatus) {
	if p == nil {
		return status
	}
	status = ParamsStatus{Drop: slices.Clone(p.Drop), MaxOutput: p.MaxOutput}
	for _, param := range p.Set {
		status.Set = append(status.Set, param.Field)
	}
	return status
}

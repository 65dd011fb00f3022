package buffer

import (
	"io"
	"sync"
)

// poolStep is the difference between one size of pooled buffer and the next, and so the most that one wastes.
const poolStep = 8 << 10

// Pool reuses the buffers of request bodies from poolStep up to firstAllocation. To clear and to collect a new
// buffer for a long prompt costs more than all else that Weir does with it. The collector empties a Pool that
// is not in use. The zero Pool is ready, and safe for concurrent use.
type Pool struct {
	bySteps [firstAllocation/poolStep + 1]sync.Pool // of *[]byte, whose capacity is so many steps
}

// ReadAll is the package's ReadAll, into a used buffer if there is one of the right size.
func (p *Pool) ReadAll(r io.Reader, announced, limit int64) ([]byte, error) {
	if announced < poolStep || announced >= firstAllocation || announced > limit {
		return ReadAll(r, announced, limit)
	}
	steps := announced/poolStep + 1
	if used, ok := p.bySteps[steps].Get().(*[]byte); ok {
		return readInto((*used)[:0], r, announced, limit)
	}
	return readInto(make([]byte, 0, steps*poolStep), r, announced, limit)
}

// Put takes back what ReadAll returned. Another caller's body will overwrite it, so nothing may read any part of
// it again. Where that is in doubt, leave it to the collector.
func (p *Pool) Put(body []byte) {
	size := cap(body)
	if size > poolStep && size <= firstAllocation && size%poolStep == 0 {
		p.bySteps[size/poolStep].Put(new(body))
	}
}

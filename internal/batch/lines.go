package batch

import (
	"bufio"
	"errors"
	"io"
	"iter"
)

const readBufferSize = 64 << 10

// line is a line of a file, with its line break if it has one.
type line struct {
	number  int
	text    []byte // valid until the next line is read
	tooLong bool   // it was over the limit, and text is only its start
}

// lines yields the lines of r. A line over the limit is cut short, so that it costs no more memory
// and the lines after it can still be read.
func lines(r io.Reader, limit int) iter.Seq2[line, error] {
	return func(yield func(line, error) bool) {
		in := bufio.NewReaderSize(r, readBufferSize)
		var buffer []byte
		for number := 1; ; number++ {
			l := line{number: number, text: buffer[:0]}
			err := l.read(in, limit)
			atEnd := errors.Is(err, io.EOF)
			if err != nil && !atEnd {
				yield(l, err)
				return
			}
			if len(l.text) > 0 && !yield(l, nil) {
				return
			}
			if atEnd {
				return
			}
			buffer = l.text
		}
	}
}

// read consumes one line. The first piece is kept whatever the limit, since a row's id is likely in it.
func (l *line) read(in *bufio.Reader, limit int) error {
	for {
		piece, err := in.ReadSlice('\n')
		if len(l.text)+len(piece) > limit {
			l.tooLong = true
		}
		if !l.tooLong || len(l.text) == 0 {
			l.text = append(l.text, piece...)
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
	}
}

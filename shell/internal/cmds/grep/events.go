package grep

import (
	"bytes"
	"encoding/json"
	"unicode/utf8"
)

// A payload is text in an event of rg --json, or base64 if it is not UTF-8.
type payload struct {
	Text  *string `json:"text,omitempty"`
	Bytes []byte  `json:"bytes,omitempty"`
}

func payloadOf(data []byte) payload {
	if utf8.Valid(data) {
		return payload{Text: new(string(data))}
	}
	return payload{Bytes: data}
}

type submatch struct {
	Match payload `json:"match"`
	Start int     `json:"start"`
	End   int     `json:"end"`
}

func (p *printer) event(kind string, data any) {
	buffer := bytes.NewBuffer(p.Buffer)
	encoder := json.NewEncoder(buffer)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(struct { // every event can be encoded, and a buffer takes it
		Type string `json:"type"`
		Data any    `json:"data"`
	}{kind, data})
	p.Buffer = buffer.Bytes()
	p.Spill()
}

// lineEvent prints l, which is whole with its terminator.
func (p *printer) lineEvent(l line, whole []byte) {
	path := payloadOf([]byte(p.name))
	if !p.usedInFile {
		p.usedInFile = true
		p.event("begin", struct {
			Path payload `json:"path"`
		}{path})
	}
	data := struct {
		Path       payload    `json:"path"`
		Lines      payload    `json:"lines"`
		Number     *int       `json:"line_number"`
		Offset     int64      `json:"absolute_offset"`
		Submatches []submatch `json:"submatches"`
	}{Path: path, Lines: payloadOf(whole), Offset: l.offset, Submatches: []submatch{}}
	if p.lineNumbers {
		data.Number = &l.number
	}
	p.eachMatch(l.text, func(spans []int) {
		data.Submatches = append(data.Submatches, submatch{payloadOf(l.text[spans[0]:spans[1]]), spans[0], spans[1]})
	})
	if l.selected {
		p.event("match", data)
	} else {
		p.event("context", data)
	}
}

func (p *printer) endEvent(name string, nulOffset int64, stats tally) {
	data := struct {
		Path         payload `json:"path"`
		BinaryOffset *int64  `json:"binary_offset"`
		Stats        tally   `json:"stats"`
	}{Path: payloadOf([]byte(name)), Stats: stats}
	if nulOffset >= 0 {
		data.BinaryOffset = &nulOffset
	}
	p.event("end", data)
}

func (p *printer) summaryEvent(stats tally, whole elapsed) {
	p.event("summary", struct {
		Elapsed elapsed `json:"elapsed_total"`
		Stats   tally   `json:"stats"`
	}{whole, stats})
}

package dialect

// readAnthropic reads a message, or the data of an event of its stream.
func (p *payload) readAnthropic(s *scanner) {
	for key := range s.members() {
		p.object = true
		switch string(key) {
		case "id":
			p.id = s.str()
		case "type":
			p.kind = s.str()
		case "error":
			p.readError(s)
		case "usage":
			p.readAnthropicUsage(s)
		case "stop_reason":
			if reason := s.str(); len(reason) > 0 {
				p.finished[0], p.refusal = 1, string(reason) == "refusal"
			}
		case "message", "delta", "content_block":
			kind, id := p.kind, p.id
			if p.readAnthropic(s); string(key) == "content_block" {
				p.item, p.id = p.kind, id
			}
			p.kind = kind
		case "content", "text", "thinking", "partial_json":
			p.readOutput(s, true)
		case "signature", "citation":
			p.readOutput(s, false)
		}
	}
}

// readAnthropicUsage updates the counts that are given. In a stream they are cumulative, and a later
// event may leave some out.
func (p *payload) readAnthropicUsage(s *scanner) {
	u := &p.usage
	set := func(n *int) {
		if count := s.count(maxTokens); count != absent {
			*n, u.Reported = count, true
		}
	}
	for key := range s.members() {
		switch string(key) {
		case "input_tokens":
			set(&u.Input)
		case "output_tokens":
			set(&u.Output)
		case "cache_read_input_tokens":
			set(&u.CacheRead)
		case "cache_creation_input_tokens":
			set(&u.CacheWrite)
		case "cache_creation", "output_tokens_details":
			for key := range s.members() {
				switch string(key) {
				case "ephemeral_1h_input_tokens":
					set(&u.CacheWrite1h)
				case "thinking_tokens":
					set(&u.Reasoning)
				}
			}
		}
	}
	u.CacheWrite1h, u.Reasoning = min(u.CacheWrite1h, u.CacheWrite), min(u.Reasoning, u.Output)
}

func (s *Stream) anthropicEvent(p *payload, name []byte) Kind {
	if p.kind != nil {
		name = p.kind
	}
	s.OutputBytes += p.outputBytes
	switch item := string(p.item); {
	case string(name) == "message_stop":
		s.complete = true
		return End
	case p.finished != choiceSet{}:
		s.complete, s.Unbilled = true, p.refusal && !s.content
		return Finish
	case p.content, item != "" && item != "text" && item != "thinking": // a tool call has begun
		s.content = true
		return Content
	}
	return Filler
}

package datetime

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"
)

// ErrInvalid is returned for text that names no time.
var ErrInvalid = errors.New("invalid date")

// Parse reads a time as date -d does: "2024-03-01 12:00 +0100", "@1700000000",
// "3 days ago", "next friday". What is left unsaid comes from now, and from its zone.
func Parse(text string, now time.Time) (time.Time, error) {
	shown := now.Location()
	text = strings.TrimSpace(text)
	if quoted, ok := strings.CutPrefix(text, `TZ="`); ok {
		var name string
		name, text, _ = strings.Cut(quoted, `"`)
		now = now.In(namedZone(name))
	}
	tokens, ok := scan(text)
	if !ok {
		return time.Time{}, ErrInvalid
	}
	if len(tokens) == 2 && tokens[0].word == "@" && tokens[1].isNumber() {
		return time.Unix(int64(tokens[1].value), int64(tokens[1].nanos)).In(shown), nil
	}
	p := parser{tokens: tokens}
	p.year, p.month, p.day = now.Date()
	for len(p.tokens) > 0 {
		if !p.item() {
			return time.Time{}, ErrInvalid
		}
	}
	t, err := p.resolve(now)
	return t.In(shown), err
}

type parser struct {
	tokens []token

	// The counts catch an item that is given twice.
	dates, clocks, weekdays, zones int
	hasYear, relative              bool

	year, day                   int
	month                       time.Month
	hour, minute, second, nanos int
	weekday                     time.Weekday
	ordinal                     int // of the weekday
	offset                      int // of the zone, in seconds
	shift                       span
}

// at returns a coming token, or one that matches nothing.
func (p *parser) at(i int) token {
	if i < len(p.tokens) {
		return p.tokens[i]
	}
	return token{}
}

func (p *parser) next() token {
	t := p.at(0)
	p.tokens = p.tokens[min(1, len(p.tokens)):]
	return t
}

func (p *parser) accept(words ...string) bool {
	if !slices.Contains(words, p.at(0).word) {
		return false
	}
	p.next()
	return true
}

func (p *parser) item() bool {
	t := p.next()
	if t.isNumber() {
		return p.numberItem(t)
	}
	if month, ok := monthNamed(t.word); ok {
		return p.monthFirst(month)
	}
	if days, ok := dayShift(t.word); ok {
		p.shift.days, p.relative = p.shift.days+days, true
		return true
	}
	if count, ok := ordinalNamed(t.word); ok {
		return p.counted(token{value: count})
	}
	if minutes, ok := zoneNamed(t.word); ok {
		p.offset = minutes * 60
		if _, isUnit := unitNamed(p.at(1).word); p.at(0).signed && !isUnit {
			return p.numericZone()
		}
		p.zones++
		return true
	}
	return p.weekdayItem(t.word, 0) || p.shiftItem(t.word, token{value: 1})
}

// counted reads the unit or weekday that follows a count, if there is one.
func (p *parser) counted(count token) bool {
	before := p.tokens
	word := p.next().word
	if p.weekdayItem(word, count.value) || p.shiftItem(word, count) {
		return true
	}
	p.tokens = before
	return false
}

func (p *parser) weekdayItem(word string, ordinal int) bool {
	day, ok := weekdayNamed(word)
	if ok {
		p.weekday, p.ordinal, p.weekdays = day, ordinal, p.weekdays+1
		p.accept(",")
	}
	return ok
}

func (p *parser) shiftItem(word string, count token) bool {
	unit, ok := unitNamed(word)
	if !ok || count.nanos != 0 && unit.seconds != 1 {
		return false
	}
	if p.accept("ago") {
		count.value, count.nanos = -count.value, -count.nanos
	} else {
		p.accept("hence")
	}
	p.shift.months += unit.months * count.value
	p.shift.days += unit.days * count.value
	p.shift.seconds += unit.seconds * count.value
	p.shift.nanos += count.nanos
	p.relative = true
	return true
}

func (p *parser) numberItem(n token) bool {
	if p.counted(n) {
		return true
	}
	if !n.isPlain() {
		return false
	}
	month, isMonth := monthNamed(p.at(0).word)
	switch word := p.at(0).word; {
	case word == ":" || word == "am" || word == "pm":
		return p.clock(n)
	case word == "/":
		return p.slashedDate(n)
	case isMonth:
		p.next()
		p.setDate(int(month), n.value)
		if year := p.at(0); year.value < 0 && (p.at(1).word == "" || year.digits == 4) || year.isPlain() && p.at(1).word != ":" {
			p.setYear(p.next())
		}
		return true
	case p.at(0).value < 0 && p.at(1).value < 0:
		p.setYear(n)
		p.setDate(-p.next().value, -p.next().value)
		return !p.accept("t") || p.at(0).isPlain() && p.clock(p.next())
	}
	p.bareNumber(n)
	p.accept("t")
	return true
}

// bareNumber reads a year, YYYYMMDD, HH or HHMM, by what has been seen so far.
func (p *parser) bareNumber(n token) {
	switch {
	case p.dates > 0 && !p.hasYear && !p.relative && (p.clocks > 0 || n.digits > 2):
		p.setYear(n)
	case n.digits > 4:
		p.setYear(token{value: n.value / 10000, digits: n.digits - 4})
		p.setDate(n.value/100%100, n.value%100)
	case n.digits > 2:
		p.hour, p.minute, p.clocks = n.value/100, n.value%100, p.clocks+1
	default:
		p.hour, p.clocks = n.value, p.clocks+1
	}
}

func (p *parser) setDate(month, day int) { p.month, p.day, p.dates = time.Month(month), day, p.dates+1 }

func (p *parser) setYear(t token) {
	p.year, p.hasYear = max(t.value, -t.value), true
	if t.digits == 2 {
		p.year = fullYear(p.year)
	}
}

func fullYear(twoDigits int) int {
	if twoDigits < 69 {
		return 2000 + twoDigits
	}
	return 1900 + twoDigits
}

func (p *parser) slashedDate(first token) bool {
	p.next()
	second := p.next()
	if !p.accept("/") {
		p.setDate(first.value, second.value)
		return second.isPlain()
	}
	third := p.next()
	if first.digits >= 4 {
		first, second, third = second, third, first
	}
	p.setDate(first.value, second.value)
	p.setYear(third)
	return first.isPlain() && second.isPlain() && third.isPlain()
}

func (p *parser) monthFirst(month time.Month) bool {
	day := p.next()
	if day.value < 0 && p.at(0).value < 0 {
		p.setDate(int(month), -day.value)
		p.setYear(p.next())
		return true
	}
	p.setDate(int(month), day.value)
	if p.accept(",") && p.at(0).isPlain() {
		p.setYear(p.next())
	}
	return day.isPlain()
}

func (p *parser) clock(hour token) bool {
	p.hour, p.clocks = hour.value, p.clocks+1
	for _, part := range []*int{&p.minute, &p.second} {
		if !p.accept(":") {
			break
		}
		t := p.next()
		if !t.isNumber() || t.signed {
			return false
		}
		*part, p.nanos = t.value, t.nanos
	}
	afternoon := p.at(0).word == "pm"
	switch {
	case p.accept("am", "pm"):
		valid := 1 <= p.hour && p.hour <= 12
		if p.hour %= 12; afternoon {
			p.hour += 12
		}
		return valid
	case p.at(0).signed:
		return p.numericZone()
	}
	return true
}

// numericZone reads +HH, +HHMM or +HH:MM.
func (p *parser) numericZone() bool {
	t := p.next()
	minutes := t.value * 60
	switch {
	case p.accept(":"):
		minutes += p.next().value * cmp.Or(cmp.Compare(t.value, 0), 1)
	case t.digits > 2:
		minutes = t.value/100*60 + t.value%100
	}
	p.offset, p.zones = p.offset+minutes*60, p.zones+1
	return max(minutes, -minutes) <= 24*60
}

func (p *parser) resolve(now time.Time) (time.Time, error) {
	if p.relative && p.dates+p.clocks+p.weekdays == 0 {
		p.hour, p.minute, p.second = now.Clock()
		p.nanos = now.Nanosecond()
	}
	zone := now.Location()
	if p.zones > 0 {
		zone = time.FixedZone("", p.offset)
	}
	t := time.Date(p.year, p.month, p.day, p.hour, p.minute, p.second, p.nanos, zone)
	exists := t.Month() == p.month && t.Day() == p.day && t.Hour() == p.hour && t.Minute() == p.minute && p.second < 60
	if !exists || max(p.dates, p.clocks, p.weekdays, p.zones) > 1 {
		return time.Time{}, ErrInvalid
	}
	if p.weekdays > 0 && p.dates == 0 {
		weeks := p.ordinal
		if weeks > 0 && t.Weekday() != p.weekday {
			weeks--
		}
		t = t.AddDate(0, 0, int(p.weekday-t.Weekday()+7)%7+7*weeks)
	}
	t = t.AddDate(0, p.shift.months, p.shift.days)
	return time.Unix(t.Unix()+int64(p.shift.seconds), int64(t.Nanosecond()+p.shift.nanos)), nil
}

// ParseStamp reads [[CC]YY]MMDDhhmm[.ss], as touch -t does.
func ParseStamp(text string, now time.Time) (time.Time, error) {
	stamp, seconds, found := strings.Cut(text, ".")
	if !found {
		seconds = "00"
	}
	switch len(stamp) {
	case len("MMDDhhmm"):
		stamp = now.Format("2006") + stamp
	case len("YYMMDDhhmm"):
		year, _ := strconv.Atoi(stamp[:2])
		stamp = strconv.Itoa(fullYear(year)/100) + stamp
	}
	t, err := time.ParseInLocation("200601021504 05", stamp+" "+seconds, now.Location())
	if err != nil {
		return t, ErrInvalid
	}
	return t, nil
}

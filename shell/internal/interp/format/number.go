package format

import (
	"math"
	"math/big"
	"strconv"
	"strings"
)

func cutSign(arg string) (rest string, negative bool) {
	rest = strings.TrimLeft(arg, " \t\n\v\f\r")
	if rest != "" && (rest[0] == '-' || rest[0] == '+') {
		return rest[1:], rest[0] == '-'
	}
	return rest, false
}

// magnitude reads an integer as strtoumax does, and reports what follows it as a problem.
func (p *Printer) magnitude(arg string) (value uint64, negative, overflow bool) {
	if code, ok := charCode(arg); ok || arg == "" {
		return code, false, false
	}
	text, negative := cutSign(arg)
	base, kind := uint32(10), ""
	if strings.HasPrefix(text, "0x") || strings.HasPrefix(text, "0X") {
		base, kind, text = 16, "hex ", text[2:]
	} else if len(text) > 1 && text[0] == '0' && digitValue(text[1]) < 10 {
		base, kind = 8, "octal "
	}
	_, rest := digits(text, base, len(text))
	if rest != "" || text == "" {
		p.fail("%s: invalid %snumber", arg, kind)
	}
	if len(rest) == len(text) {
		return 0, false, false
	}
	value, err := strconv.ParseUint(text[:len(text)-len(rest)], int(base), 64)
	return value, negative, err != nil
}

func (p *Printer) outOfRange(arg string) {
	p.Problems = append(p.Problems, "warning: "+arg+": Numerical result out of range")
}

func (p *Printer) signed(arg string) int64 {
	value, negative, _ := p.magnitude(arg)
	most := uint64(math.MaxInt64)
	if negative {
		most++
	}
	if value > most {
		p.outOfRange(arg)
		value = most
	}
	if negative {
		return -int64(value)
	}
	return int64(value)
}

func (p *Printer) unsigned(arg string) uint64 {
	value, negative, overflow := p.magnitude(arg)
	if overflow {
		p.outOfRange(arg)
	} else if negative {
		return -value
	}
	return value
}

func (s spec) sign(negative bool) string {
	switch {
	case negative:
		return "-"
	case s.has('+'):
		return "+"
	case s.has(' '):
		return " "
	}
	return ""
}

func (p *Printer) integer(s spec, verb byte) {
	var prefix, body string
	switch verb {
	case 'd', 'i':
		n := p.signed(p.next())
		prefix, body = s.sign(n < 0), strings.TrimPrefix(strconv.FormatInt(n, 10), "-")
	case 'u':
		body = strconv.FormatUint(p.unsigned(p.next()), 10)
	case 'o':
		body = strconv.FormatUint(p.unsigned(p.next()), 8)
	default:
		if body = strconv.FormatUint(p.unsigned(p.next()), 16); s.has('#') && body != "0" {
			prefix = "0x"
		}
	}
	if s.precision == 0 && body == "0" {
		body = ""
	}
	body = strings.Repeat("0", max(s.precision-len(body), 0)) + body
	if verb == 'o' && s.has('#') && !strings.HasPrefix(body, "0") {
		body = "0" + body
	}
	if verb == 'X' {
		prefix, body = strings.ToUpper(prefix), strings.ToUpper(body)
	}
	p.pad(s, prefix, body, s.precision < 0)
}

// longDouble is the precision of the numbers that bash prints, in bits.
const longDouble = 64

// real reads a number as strtold does. It returns "inf" or "nan" in place of a value.
func (p *Printer) real(arg string) (value *big.Float, name string, negative bool) {
	value = new(big.Float).SetPrec(longDouble)
	if code, ok := charCode(arg); ok || arg == "" {
		return value.SetUint64(code), "", false
	}
	text, negative := cutSign(strings.ToLower(arg))
	if text == "inf" || text == "infinity" || text == "nan" {
		return nil, text[:3], negative
	}
	const maxLength, maxExponent = 512, 16384
	for end := min(len(text), maxLength); end > 0; end-- {
		if strings.ContainsAny(text[:end], "_oin") || strings.HasPrefix(text[:end], "0b") || digitValue(text[0]) > 9 && text[0] != '.' {
			continue
		}
		if _, _, err := value.Parse(text[:end], 0); err != nil {
			continue
		}
		if end < len(text) {
			p.fail("%s: invalid number", arg)
		}
		if exponent := value.MantExp(nil); value.IsInf() || exponent > maxExponent {
			return nil, "inf", negative
		} else if exponent < -maxExponent {
			value.SetInt64(0)
		}
		return value, "", negative
	}
	p.fail("%s: invalid number", arg)
	return new(big.Float), "", false
}

func (p *Printer) float(s spec, verb byte) {
	value, body, negative := p.real(p.next())
	if value != nil {
		body = s.digitsOf(value, verb|0x20)
	}
	if verb < 'a' {
		body = strings.ToUpper(body)
	}
	p.pad(s, s.sign(negative), body, value != nil)
}

func (s spec) digitsOf(value *big.Float, verb byte) string {
	precision := s.precision
	if precision < 0 {
		precision = 6
	}
	trim := verb == 'g' && !s.has('#')
	if verb == 'g' {
		verb, precision = 'e', max(precision, 1)-1
		_, power, _ := strings.Cut(value.Text('e', precision), "e")
		if exponent, _ := strconv.Atoi(power); -4 <= exponent && exponent <= precision {
			verb, precision = 'f', precision-exponent
		}
	}
	mantissa, power, scientific := strings.Cut(value.Text(verb, precision), "e")
	if trim && precision > 0 {
		mantissa = strings.TrimSuffix(strings.TrimRight(mantissa, "0"), ".")
	} else if precision == 0 && s.has('#') {
		mantissa += "."
	}
	if scientific {
		return mantissa + "e" + power
	}
	return mantissa
}

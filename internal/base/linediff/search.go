package linediff

import (
	"context"
	"math"
)

// A search is Myers's algorithm in linear space: "An O(ND) Difference Algorithm and Its
// Variations", section 4b. Diagonal k holds the points where x-y is k.
type search struct {
	ctx               context.Context
	a, b              *side
	forward, backward frontier
	// patience is the edit distance at which a good split is taken for the best.
	patience int
}

// A box is the part of the two texts that is being compared.
type box struct{ x0, y0, x1, y1 int }

// A frontier holds the furthest x on every second diagonal from low to high.
type frontier struct {
	xs                []int
	origin, low, high int
}

func newSearch(ctx context.Context, a, b *side) *search {
	size, origin := len(a.searched)+len(b.searched)+3, len(b.searched)+1
	return &search{
		ctx: ctx, a: a, b: b, patience: max(4096, 2*roughRoot(size)),
		forward: frontier{xs: make([]int, size), origin: origin}, backward: frontier{xs: make([]int, size), origin: origin},
	}
}

func (f *frontier) at(k int) *int { return &f.xs[f.origin+k] }

func (f *frontier) holds(k int) bool { return f.low <= k && k <= f.high }

func (f *frontier) start(x, y int) { f.low, f.high, *f.at(x - y) = x-y, x-y, x }

// widen moves to the diagonals that one more edit reaches, and fences them with worst.
func (f *frontier) widen(in box, worst int) {
	if f.low > in.x0-in.y1 {
		f.low--
		*f.at(f.low - 1) = worst
	} else {
		f.low++
	}
	if f.high < in.x1-in.y0 {
		f.high++
		*f.at(f.high + 1) = worst
	} else {
		f.high--
	}
}

func (s *search) followDown(in box, x, y int) int {
	for x < in.x1 && y < in.y1 && s.a.searched[x] == s.b.searched[y] {
		x, y = x+1, y+1
	}
	return x
}

func (s *search) followUp(in box, x, y int) int {
	for x > in.x0 && y > in.y0 && s.a.searched[x-1] == s.b.searched[y-1] {
		x, y = x-1, y-1
	}
	return x
}

// compare marks the lines in a box that change.
func (s *search) compare(in box, minimal bool) {
	same := s.followDown(in, in.x0, in.y0) - in.x0
	in.x0, in.y0 = in.x0+same, in.y0+same
	same = in.x1 - s.followUp(in, in.x1, in.y1)
	in.x1, in.y1 = in.x1-same, in.y1-same

	if in.x0 < in.x1 && in.y0 < in.y1 && s.ctx.Err() == nil {
		at := s.split(in, minimal)
		s.compare(box{in.x0, in.y0, at.x, at.y}, at.exactBefore)
		s.compare(box{at.x, at.y, in.x1, in.y1}, at.exactAfter)
		return
	}
	for _, line := range s.a.origins[in.x0:in.x1] {
		s.a.changed[line] = true
	}
	for _, line := range s.b.origins[in.y0:in.y1] {
		s.b.changed[line] = true
	}
}

// A midpoint divides a box. A part that is known to be cheap is compared exactly.
type midpoint struct {
	x, y                    int
	exactBefore, exactAfter bool
}

// split searches from both corners until the frontiers meet.
func (s *search) split(in box, minimal bool) midpoint {
	forward, backward := &s.forward, &s.backward
	forward.start(in.x0, in.y0)
	backward.start(in.x1, in.y1)
	odd := (forward.low-backward.low)%2 != 0
	for cost := 1; ; cost++ {
		forward.widen(in, -1)
		for k := forward.high; k >= forward.low; k -= 2 {
			x := max(*forward.at(k - 1)+1, *forward.at(k + 1))
			x = s.followDown(in, x, x-k)
			if *forward.at(k) = x; odd && backward.holds(k) && *backward.at(k) <= x {
				return midpoint{x, x - k, true, true}
			}
		}
		backward.widen(in, math.MaxInt)
		for k := backward.high; k >= backward.low; k -= 2 {
			x := min(*backward.at(k - 1), *backward.at(k + 1)-1)
			x = s.followUp(in, x, x-k)
			if *backward.at(k) = x; !odd && forward.holds(k) && x <= *forward.at(k) {
				return midpoint{x, x - k, true, true}
			}
		}
		if !minimal && cost >= s.patience || s.ctx.Err() != nil {
			return s.furthest(in)
		}
	}
}

// furthest returns the point of either frontier that has come the longest way.
func (s *search) furthest(in box) midpoint {
	var best midpoint
	way := -1
	for k := s.backward.high; k >= s.backward.low; k -= 2 {
		x := max(*s.backward.at(k), in.x0, in.y0+k)
		if come := in.x1 + in.y1 - (2*x - k); come > way {
			best, way = midpoint{x: x, y: x - k, exactAfter: true}, come
		}
	}
	for k := s.forward.high; k >= s.forward.low; k -= 2 {
		x := min(*s.forward.at(k), in.x1, in.y1+k)
		if come := 2*x - k - (in.x0 + in.y0); come > way {
			best, way = midpoint{x: x, y: x - k, exactBefore: true}, come
		}
	}
	return best
}

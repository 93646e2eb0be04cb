package remote

import "container/list"

// An lru holds values up to a total cost, and drops those longest unused. Its user locks it.
type lru[K comparable, V any] struct {
	room  int
	items map[K]*list.Element
	order list.List // of lruItem, the latest first
}

type lruItem[K comparable, V any] struct {
	key   K
	value V
	cost  int
}

func newLRU[K comparable, V any](room int) *lru[K, V] {
	return &lru[K, V]{room: room, items: map[K]*list.Element{}}
}

func (c *lru[K, V]) get(key K) (value V, ok bool) {
	element, ok := c.items[key]
	if !ok {
		return value, false
	}
	c.order.MoveToFront(element)
	return element.Value.(lruItem[K, V]).value, true
}

func (c *lru[K, V]) put(key K, value V, cost int) {
	c.remove(key)
	c.items[key] = c.order.PushFront(lruItem[K, V]{key, value, cost})
	for c.room -= cost; c.room < 0; {
		c.remove(c.order.Back().Value.(lruItem[K, V]).key)
	}
}

func (c *lru[K, V]) remove(key K) {
	if element, ok := c.items[key]; ok {
		c.room += c.order.Remove(element).(lruItem[K, V]).cost
		delete(c.items, key)
	}
}

func (c *lru[K, V]) clear() {
	for key := range c.items {
		c.remove(key)
	}
}

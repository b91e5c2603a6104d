package main

const pageSize = 500

// A ledger says what a table should hold. It knows records by their numbers.
type ledger struct {
	seeded  int          // records stored before anything was timed
	changes []int        // how often each record has changed
	absent  map[int]bool // records whose IDs should have no row
	rows    int
	cursor  int // the seeded record to use next
}

// An input picks a trial's records, and notes in the ledger what the trial should do to them.
type input func(*ledger) (numbers []int)

// fresh gives n records that are not stored yet.
func fresh(n int) input {
	return freshExcept(n, func(int) bool { return false })
}

// doomed gives n records that are not stored yet, and should not be stored afterwards.
func doomed(n int) input {
	return freshExcept(n, func(int) bool { return true })
}

// freshExcept gives n records that are not stored yet, of which some should be absent afterwards.
func freshExcept(n int, absent func(number int) bool) input {
	return func(l *ledger) []int {
		numbers := make([]int, n)
		for i := range numbers {
			numbers[i] = len(l.changes)
			l.changes = append(l.changes, 0)
			if absent(numbers[i]) {
				l.absent[numbers[i]] = true
			} else {
				l.rows++
			}
		}
		return numbers
	}
}

// unchanged gives n records as they are stored, from another page each time.
func unchanged(n int) input {
	return func(l *ledger) []int {
		if l.cursor+n > l.seeded {
			l.cursor = 0
		}
		numbers := make([]int, n)
		for i := range numbers {
			numbers[i] = l.cursor + i
		}
		l.cursor += max(n, pageSize)
		return numbers
	}
}

// changed gives n stored records that have all changed.
func changed(n int) input { return partlyChanged(n, 1) }

// partlyChanged gives n stored records, of which one in every so many has changed.
func partlyChanged(n, every int) input {
	return func(l *ledger) []int {
		numbers := unchanged(n)(l)
		for i := 0; i < n; i += every {
			l.changes[numbers[i]]++
		}
		return numbers
	}
}

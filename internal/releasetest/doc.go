// Package releasetest holds only tests: that the module works from outside its checkout, as users get it.
package releasetest

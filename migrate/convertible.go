package migrate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/mapping"
	"github.com/gorm-integrations/integrations/internal/model"
)

// checkConvertible looks for what would make a step fail or lose a value.
func (t *ownTable) checkConvertible(c dialect.Conversion) error {
	unique := []string{"provider", "name"}
	if t.isMappings() {
		if !c.Rekey {
			return nil
		}
		unique = []string{"integration_id", "external_id", "internal_type"}
	}
	if key := t.columns.PrimaryKey(); len(key) != 1 || key[0].Name != "id" {
		return fmt.Errorf("%w: the primary key of %s is neither this plugin's nor the Laravel package's", ErrRefused, t.name)
	}
	if at := slices.IndexFunc(t.objects, func(o dialect.Object) bool { return o.Kind == dialect.Referrer }); at >= 0 && c.Rekey {
		return fmt.Errorf("%w: %s has a foreign key to %s, whose id will no longer be a key; drop it first", ErrRefused, t.objects[at].Name, t.name)
	}
	for _, r := range c.Retype {
		if err := t.checkValues(r); err != nil {
			return err
		}
	}
	return t.checkUnique(unique)
}

// byteLimits are the stored format's. A column that has none here holds 255 characters.
var byteLimits = map[string]int{"external_id": mapping.MaxIDBytes, "internal_type": model.MaxTypeBytes}

func (t *ownTable) checkValues(r dialect.Retype) error {
	if !r.NotNull {
		return nil
	}
	d := t.conn.Dialect
	text := d.ToText(r.Name, dialect.KeyPart{Column: dialect.Column{Family: dialect.Text}})
	tooLong := d.Length(text, false) + " > 255"
	if limit, ok := byteLimits[r.Name]; ok {
		tooLong = fmt.Sprint(d.Length(text, true), " > ", limit)
	}
	var id string
	return t.conn.Query(dialect.SQL{"SELECT id FROM ", t.name.Quoted(d), " WHERE ", r.Name, " IS NULL OR ", tooLong, " LIMIT 1"}, func() error {
		return fmt.Errorf("%w: in the row of %s with id %s, %s is NULL or too long", ErrRefused, t.name, id, r.Name)
	}, &id)
}

func (t *ownTable) checkUnique(columns []string) error {
	d := t.conn.Dialect
	texts := make([]string, len(columns))
	for i, column := range columns {
		texts[i] = d.ToText(column, dialect.KeyPart{Column: dialect.Column{Family: dialect.Text}})
		if !t.isMappings() {
			texts[i] = "RTRIM(" + texts[i] + ")" // as some unique indexes compare them
		}
		texts[i] = d.Exact(texts[i])
	}
	var first, last string
	return t.conn.Query(dialect.SQL{
		"SELECT MIN(id), MAX(id) FROM ", t.name.Quoted(d), " GROUP BY ", strings.Join(texts, ", "), " HAVING COUNT(*) > 1 LIMIT 1",
	}, func() error {
		return fmt.Errorf("%w: the rows of %s with ids %s and %s have the same %s, which must be unique; change or remove one",
			ErrRefused, t.name, first, last, strings.Join(columns, " and "))
	}, &first, &last)
}

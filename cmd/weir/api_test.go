package main

import (
	"flag"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/weir/weir/internal/config"
)

var update = flag.Bool("update", false, "add what is new to api.txt")

// declarations returns a line for each thing that a package exports.
func declarations(t *testing.T, dir string) (lines []string) {
	paths, _ := filepath.Glob(filepath.Join(dir, "*.go"))
	for _, path := range slices.DeleteFunc(paths, func(path string) bool { return strings.HasSuffix(path, "_test.go") }) {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		add := func(words ...string) {
			lines = append(lines, file.Name.Name+" "+strings.TrimSpace(strings.Join(words, " ")))
		}
		ast.FileExports(file)
		ast.Inspect(file, func(n ast.Node) bool {
			switch n := n.(type) {
			case *ast.FuncDecl:
				if n.Recv == nil {
					add("func", n.Name.Name+signature(n.Type))
				} else if receiver := types.ExprString(n.Recv.List[0].Type); ast.IsExported(strings.TrimPrefix(receiver, "*")) {
					add("method", "("+receiver+")", n.Name.Name+signature(n.Type))
				}
				return false
			case *ast.ValueSpec:
				for i, name := range n.Names {
					if i < len(n.Values) && n.Type != nil {
						add("value", name.Name, types.ExprString(n.Type), "=", types.ExprString(n.Values[i]))
					} else {
						add("value", name.Name)
					}
				}
			case *ast.TypeSpec:
				s, isStruct := n.Type.(*ast.StructType)
				if !isStruct {
					add("type", n.Name.Name, types.ExprString(n.Type))
					return false
				}
				add("type", n.Name.Name, "struct")
				for _, f := range s.Fields.List {
					if len(f.Names) == 0 {
						add("field", n.Name.Name, "embeds", types.ExprString(f.Type))
					}
					for _, name := range f.Names {
						if tag := ""; f.Tag == nil || !strings.Contains(f.Tag.Value, "json:") {
							add("field", n.Name.Name+"."+name.Name, types.ExprString(f.Type), tag)
						} else {
							add("field", n.Name.Name+"."+name.Name, types.ExprString(f.Type), f.Tag.Value)
						}
					}
				}
			}
			return true
		})
	}
	return lines
}

// signature leaves out the names of parameters, which are free to change.
func signature(f *ast.FuncType) string {
	list := func(fields *ast.FieldList) string {
		var all []string
		for i := 0; fields != nil && i < len(fields.List); i++ {
			all = append(all, slices.Repeat([]string{types.ExprString(fields.List[i].Type)}, max(1, len(fields.List[i].Names)))...)
		}
		return "(" + strings.Join(all, ", ") + ")"
	}
	return strings.TrimSuffix(list(f.Params)+" "+list(f.Results), " ()")
}

func keys(t reflect.Type, path string) (lines []string) {
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice:
		return keys(t.Elem(), path)
	case reflect.Map:
		return keys(t.Elem(), path+".*")
	case reflect.Struct:
		for _, f := range reflect.VisibleFields(t) {
			if key, _, _ := strings.Cut(f.Tag.Get("yaml"), ","); key != "" && key != "-" {
				lines = append(lines, keys(f.Type, path+"."+key)...)
			}
		}
		return lines
	}
	return []string{"key " + path[1:]}
}

// api.txt is all that users can have written against, apart from paths and headers, which have tests of their
// own. Lines are added to it, and never changed or taken away.
func TestTheAPIHasNotBroken(t *testing.T) {
	now := keys(reflect.TypeFor[config.File](), "")
	for _, dir := range []string{".", "weirtest", "weirredis", "weirprom", "weirotel"} {
		now = append(now, declarations(t, filepath.Join("../..", dir))...)
	}
	for _, cmd := range rootCommand().Commands() {
		now = append(now, "command "+cmd.Name())
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			now = append(now, strings.TrimSpace(fmt.Sprint("command ", cmd.Name(), " --", f.Name, " ", f.Value.Type(), " ", f.Shorthand)))
		})
	}
	slices.Sort(now)

	const path = "../../api.txt"
	text, _ := os.ReadFile(path)
	promised := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
	for _, line := range promised {
		if !slices.Contains(now, line) {
			t.Errorf("this has been changed or taken away: %s", line)
		}
	}
	switch {
	case t.Failed() || len(now) == len(promised):
	case !*update:
		t.Error("the API has grown; if that is meant to last, run make generate")
	default:
		if err := os.WriteFile(path, []byte(strings.Join(now, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

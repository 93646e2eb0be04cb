package script

import (
	"maps"

	"go.starlark.net/lib/json"
	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"

	"github.com/mirage-mount/mirage-mount/policy"
)

// This file names each context's fields. The names are promised to scripts.

type (
	fields = starlark.StringDict
	text   = starlark.String
	flag   = starlark.Bool
)

func record(f fields) starlark.Value { return starlarkstruct.FromStringDict(starlarkstruct.Default, f) }

func listOf[T any](items []T, convert func(T) starlark.Value) starlark.Value {
	values := make([]starlark.Value, len(items))
	for i, item := range items {
		values[i] = convert(item)
	}
	return starlark.NewList(values)
}

func texts(items []string) starlark.Value {
	return listOf(items, func(s string) starlark.Value { return text(s) })
}

func with(base, more fields) fields {
	maps.Copy(base, more)
	return base
}

func callerValue(c policy.Caller) starlark.Value {
	return record(fields{"door": text(c.Door), "pid": starlark.MakeInt(c.PID), "program": text(c.Program), "argv": texts(c.Argv)})
}

func lineFields(in policy.ExecuteContext) fields {
	return fields{"line": text(in.Line), "cwd": text(in.Dir), "commands": listOf(in.Commands, texts)}
}

func lineResultFields(in policy.ExecuteResultContext) fields {
	return with(lineFields(in.ExecuteContext), fields{
		"exit_code": starlark.MakeInt(in.ExitCode), "stdout": text(in.Stdout), "stderr": text(in.Stderr),
		"results": listOf(in.Results, func(r policy.CommandResult) starlark.Value {
			return record(fields{"argv": texts(r.Argv), "exit_code": starlark.MakeInt(r.ExitCode)})
		}),
	})
}

func commandFields(in policy.CommandContext) fields {
	return fields{
		"line": text(in.Line), "command": text(in.Command), "argv": texts(in.Argv), "cwd": text(in.Dir),
		"paths": texts(in.Paths), "walks": flag(in.Walks), "write": flag(in.Write),
	}
}

func commandResultFields(in policy.CommandResultContext) fields {
	return with(commandFields(in.CommandContext), fields{"exit_code": starlark.MakeInt(in.ExitCode), "stderr": text(in.Stderr)})
}

func callFields(in policy.VFSContext) fields {
	return fields{
		"call": record(fields{"name": text(in.Call), "target": text(in.Target), "creates": flag(in.Creates), "subtree": flag(in.Subtree)}),
		"path": text(in.Path), "write": flag(in.Write), "prefix": text(in.Prefix), "mode": text(in.Mode),
		"offset": starlark.MakeInt64(in.Offset), "data": text(in.Data),
	}
}

func callResultFields(in policy.VFSResultContext) fields {
	f := with(callFields(in.VFSContext), fields{"names": texts(in.Names), "size": starlark.None})
	if in.Info != nil {
		f["size"] = starlark.MakeInt64(in.Info.Size())
	}
	return f
}

func requestFields(in policy.NetworkContext) fields {
	return fields{
		"host": text(in.Host), "port": starlark.MakeInt(in.Port), "method": text(in.Method), "url": text(in.URL),
		"line": text(in.Line), "mount": text(in.Mount),
	}
}

func requestResultFields(in policy.NetworkResultContext) fields {
	f := with(requestFields(in.NetworkContext), fields{
		"address": text(in.Address), "bytes_sent": starlark.MakeInt64(in.BytesSent), "bytes_received": starlark.MakeInt64(in.BytesReceived),
		"seconds": starlark.Float(in.Duration.Seconds()), "error": starlark.None,
	})
	if in.Err != nil {
		f["error"] = text(in.Err.Error())
	}
	return f
}

func variableFields(in policy.SessionContext) fields {
	return fields{"verb": text(in.Verb), "key": text(in.Key), "value": text(in.Value)}
}

func variableResultFields(in policy.SessionResultContext) fields {
	f := with(variableFields(in.SessionContext), fields{"old": starlark.None})
	if in.WasSet {
		f["old"] = text(in.Old)
	}
	return f
}

func workspaceFields(in policy.WorkspaceContext) (fields, error) {
	config, err := callJSON("decode", text(in.Config))
	return fields{"caller": callerValue(in.Caller), "origin": text(in.Origin), "id": text(in.ID), "config": config}, err
}

func callJSON(function string, argument starlark.Value) (starlark.Value, error) {
	return starlark.Call(new(starlark.Thread), json.Module.Members[function], starlark.Tuple{argument}, nil)
}

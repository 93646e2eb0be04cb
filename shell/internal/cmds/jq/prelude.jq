# The built-ins that are written in jq. Each is one line, parsed when it is first used.

# Selection.
def values: select(. != null);
def nulls: select(. == null);
def booleans: select(type == "boolean");
def numbers: select(type == "number");
def strings: select(type == "string");
def arrays: select(type == "array");
def objects: select(type == "object");
def iterables: arrays, objects;
def scalars: select(. < []);
def scalars_or_empty: select(. < [] or length == 0);
def finites: select(isfinite);
def normals: select(isnormal);

# Streams.
def range($to): range(0; $to; 1);
def range($from; $to): range($from; $to; 1);
def first(f): limit(1; f);
def last(f): reduce f as $x (null; $x);
def skip($n; f): foreach f as $x (0; . + 1; select(. > $n) | $x);
def nth($n; f): if $n < 0 then error("nth doesn't support negative indices") else first(skip($n; f)) end;
def isempty(f): [first(f)] == [];
def any(f; condition): [first(f | select(condition))] != [];
def all(f; condition): any(f; condition | not) | not;
def any(condition): any(.[]; condition);
def all(condition): all(.[]; condition);
def any: any(.[]; .);
def all: all(.[]; .);
def IN(f): . as $wanted | any(f; . == $wanted);
def IN(source; f): any(source; IN(f));
def recurse: ..;
def recurse_down: ..;
def recurse(f; condition): recurse(f | select(condition));

# Arrays.
def map(f): [.[] | f];
def first: .[0];
def last: .[-1];
def nth($n): .[$n];
def add(f): [f] | _sum;
def add: add(.[]);
def toarray: arrays // [.];
def reverse: if type == "string" then explode | reverse | implode else [.[range(length - 1; -1; -1)]] end;
def sort: _sort(.);
def sort_by(f): _sort(map([f]));
def group_by(f): _group(map([f]));
def unique: _group(.) | map(.[0]);
def unique_by(f): group_by(f) | map(.[0]);
def min: _min(.);
def max: _max(.);
def min_by(f): _min(map([f]));
def max_by(f): _max(map([f]));
def _leaves($depth): .[] | if type == "array" and $depth > 0 then _leaves($depth - 1) end;
def flatten($depth): if $depth < 0 then error("flatten depth must not be negative") else [_leaves($depth)] end;
def flatten: flatten(infinite);
def transpose: [range(map(length) | max // 0) as $column | map(.[$column])];
def combinations: reduce .[] as $choices ([[]]; [.[] | . + ($choices[] | [.])]) | .[];
def combinations($n): [range($n) as $_ | .] | combinations;
def indices($x): if type == "string" then _positions($x) elif type == "array" then .[$x | toarray] else .[$x] end;
def index($x): indices($x)[0];
def rindex($x): indices($x)[-1];
def inside($whole): . as $part | $whole | contains($part);
def _bisect($x; $low; $high): (($low + $high) / 2 | floor) as $i | if $low >= $high then -1 - $low elif .[$i] == $x then $i elif .[$i] < $x then _bisect($x; $i + 1; $high) else _bisect($x; $low; $i) end;
def bsearch($x): _bisect($x; 0; length);

# Objects.
def in($container): . as $key | $container | has($key);
def map_values(f): .[] |= f;
def to_entries: [keys_unsorted[] as $key | {$key, value: .[$key]}];
def from_entries: add({}, (.[] | {(.key // .Key // .name // .Name): (if has("value") then .value else .Value end)}));
def with_entries(f): to_entries | map(f) | from_entries;
def INDEX(rows; key): add({}, (rows | {(key | tostring): .}));
def INDEX(key): INDEX(.[]; key);
def JOIN($index; rows; key): rows | [., $index[key]];
def JOIN($index; rows; key; f): JOIN($index; rows; key) | f;
def JOIN($index; key): [JOIN($index; .[]; key)];

# Paths.
def del(f): delpaths([path(f)]);
def paths: path(.[]? | ..);
def paths(condition): path(.[]? | .. | select(condition));
def leaf_paths: paths(scalars);
def pick(f): . as $whole | reduce path(f) as $path (null; setpath($path; $whole | getpath($path)));
def walk(f): (arrays |= map(walk(f))) | (objects |= map_values(walk(f))) | f;
def _events($at): if . < [] or length == 0 then [$at, .] else keys_unsorted as $keys | ($keys[] as $key | .[$key] | _events($at + [$key])), [$at + $keys[-1:]] end;
def tostream: _events([]);
def _completes: (.[0] | length) + length == 2;
def fromstream(events): foreach events as $event ([true]; [($event | _completes), (if .[0] then null else .[1] end | if $event | has(1) then setpath($event[0]; $event[1]) end)]; select(.[0])[1]);
def truncate_stream(events): . as $depth | null | events | select(.[0] | length > $depth) | .[0] |= .[$depth:];

# Regular expressions.
def test($re; $flags): _test($re; $flags);
def test($re): test($re | toarray[0]; $re | toarray[1]);
def match($re; $flags): _matches($re; $flags; false)[];
def match($re): match($re | toarray[0]; $re | toarray[1]);
def capture($re; $flags): _matches($re; $flags; true)[];
def capture($re): capture($re | toarray[0]; $re | toarray[1]);
def scan($re; $flags): match($re; "g" + $flags) | if .captures == [] then .string else .captures | map(.string) end;
def scan($re): scan($re; null);
def split($re; $flags): _pieces($re; "g" + $flags);
def splits($re; $flags): split($re; $flags)[];
def splits($re): splits($re; null);
def sub($re; text; $flags): _pieces($re; $flags) as $kept | [capture($re; $flags) | [text]] as $new | if $new == [] then . else range($new | map(length) | max) as $n | add((range($new | length) | $kept[.], $new[.][$n]), $kept[-1]) end;
def sub($re; text): sub($re; text; null);
def gsub($re; text; $flags): sub($re; text; "g" + $flags);
def gsub($re; text): sub($re; text; "g");

# Numbers, text and dates.
def abs: if . < 0 then -. end;
def gamma: lgamma;
def pow10: exp10;
def trimstr($affix): ltrimstr($affix) | rtrimstr($affix);
def todateiso8601: strftime("%Y-%m-%dT%H:%M:%SZ");
def todate: todateiso8601;
def fromdate: fromdateiso8601;
def localtime: . + _zone_offset | gmtime;
def strflocaltime($layout): if type == "array" then mktime | . - (. - _zone_offset | _zone_offset) end | _format_local($layout);

# The world outside.
def env: $ENV;
def error(message): message | error;
def halt_error: halt_error(5);
def debug(message): (message | debug | empty), .;

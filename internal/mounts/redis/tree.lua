-- One call on the tree. KEYS[1] is the layout's key; ARGV is the prefix, the call, a path and the
-- call's own arguments. The reply starts with OK, an errno's name, or LAYOUT.
local LAYOUT = '1'
local prefix, call, path = ARGV[1], ARGV[2], ARGV[3]

local layout = redis.call('GET', KEYS[1])
if layout and layout ~= LAYOUT then return {'LAYOUT', layout} end

local function is_dir(entry) return string.sub(entry, 1, 1) == 'd' end
local function id_of(entry) return string.match(entry, '(%S+)$') end
local function key_of(entry) return prefix .. (is_dir(entry) and 'dir:' or 'data:') .. id_of(entry) end
local function has_entries(entry) return is_dir(entry) and redis.call('HLEN', key_of(entry)) > 0 end

-- locate returns a name's directory, last part and entry, or an errno.
local function locate(name)
  local at = {entry = 'd root'}
  for part in string.gmatch(name, '[^/]+') do
    if not at.entry then return {errno = 'ENOENT'} end
    if not is_dir(at.entry) then return {errno = 'ENOTDIR'} end
    local dir = key_of(at.entry)
    at = {dir = dir, base = part, entry = redis.call('HGET', dir, part)}
  end
  return at
end

-- set gives a name an entry. It writes first what a full server may refuse.
local function set(at, entry)
  if not layout then redis.call('SET', KEYS[1], LAYOUT) end
  redis.call('HSET', at.dir, at.base, entry)
  if at.entry and id_of(at.entry) ~= id_of(entry) then redis.call('UNLINK', key_of(at.entry)) end
  return {'OK', entry}
end

local at = locate(path)
if at.errno then return {at.errno} end

if call == 'mkdir' then
  if at.entry then return {'EEXIST'} end
  return set(at, ARGV[4])
elseif call == 'put' then
  local entry, replaces, chunks = ARGV[4], ARGV[5], tonumber(ARGV[6])
  if (at.entry and id_of(at.entry) or '') ~= replaces then return {'ESTALE'} end
  if redis.call('HLEN', key_of(entry)) ~= chunks then return {'EIO'} end
  local reply = set(at, entry)
  redis.call('PERSIST', key_of(entry))
  return reply
end

if not at.entry then return {'ENOENT'} end

if call == 'stat' then
  return {'OK', at.entry}
elseif call == 'list' then
  if not is_dir(at.entry) then return {'ENOTDIR'} end
  local reply = redis.call('HGETALL', key_of(at.entry))
  table.insert(reply, 1, 'OK')
  return reply
elseif call == 'setattr' then
  local kind, permissions, time, rest = string.match(at.entry, '^(%S+) (%S+) (%S+) (.*)$')
  if ARGV[4] == 'time' then time = ARGV[5] else permissions = ARGV[5] end
  return set(at, table.concat({kind, permissions, time, rest}, ' '))
elseif call == 'remove' then
  if has_entries(at.entry) then return {'ENOTEMPTY'} end
  redis.call('HDEL', at.dir, at.base)
  redis.call('UNLINK', key_of(at.entry))
  return {'OK'}
elseif call == 'rename' then
  local to = locate(ARGV[4])
  if to.errno then return {to.errno} end
  if to.entry then
    if is_dir(to.entry) ~= is_dir(at.entry) then return {is_dir(to.entry) and 'EISDIR' or 'ENOTDIR'} end
    if has_entries(to.entry) then return {'ENOTEMPTY'} end
  end
  local reply = set(to, at.entry)
  redis.call('HDEL', at.dir, at.base)
  return reply
end
return {'EIO'}

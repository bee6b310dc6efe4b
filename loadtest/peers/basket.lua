-- add_item for the TypeScript and Python peers, in one round trip.
-- KEYS: the basket (a hash of quantities by sku), the idempotency record. ARGV: sku, quantity.
local earlier = redis.call('GET', KEYS[2])
if earlier then return tonumber(earlier) end
if redis.call('EXISTS', KEYS[1]) == 0 then return false end

redis.call('HINCRBY', KEYS[1], ARGV[1], ARGV[2])
local count = 0
for _, quantity in ipairs(redis.call('HVALS', KEYS[1])) do count = count + quantity end
redis.call('SET', KEYS[2], count, 'EX', 900)
return count

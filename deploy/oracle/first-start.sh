#!/bin/bash
# The Oracle image sources this at every start, once the database is open and has its password.
# HNSW indexes need a vector pool, which Oracle allocates only at start-up. `sleuth db setup`
# cannot restart a database over the network, so the first start restarts it here.
# It also turns off two defaults that would stop an unattended stack: archived logs, which
# nothing here deletes, and the expiry of the generated passwords.

pool_size=$(sqlplus -s / as sysdba <<'SQL'
SET HEADING OFF FEEDBACK OFF PAGESIZE 0
SELECT value FROM v$parameter WHERE name = 'vector_memory_size';
SQL
)

if [[ ${pool_size//[[:space:]]/} == 0 ]]; then
    echo "Restarting once, with a vector pool of 512M."
    sqlplus -s / as sysdba <<'SQL'
ALTER SYSTEM SET vector_memory_size = 512M SCOPE=SPFILE;
SHUTDOWN IMMEDIATE
STARTUP MOUNT
ALTER DATABASE NOARCHIVELOG;
ALTER DATABASE OPEN;
ALTER PLUGGABLE DATABASE ALL OPEN;
ALTER SYSTEM REGISTER;
ALTER PROFILE DEFAULT LIMIT PASSWORD_LIFE_TIME UNLIMITED;
ALTER SESSION SET CONTAINER = FREEPDB1;
ALTER PROFILE DEFAULT LIMIT PASSWORD_LIFE_TIME UNLIMITED;
SQL
fi

# The health check waits for this file, so that nothing connects before the restart.
touch /tmp/sleuth-started

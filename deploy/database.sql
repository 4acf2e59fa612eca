-- Run once by a superuser, through psql. The hub's own role has no privilege beyond its database.
\getenv password HUB_DATABASE_PASSWORD
CREATE ROLE hub LOGIN PASSWORD :'password';
CREATE DATABASE hub OWNER hub ENCODING 'UTF8' TEMPLATE template0;
\connect hub
CREATE EXTENSION vector;

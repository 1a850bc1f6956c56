"""The app's pages. `app.page_routers` lists each module's router, and each route names the roles that it admits."""

FROM python:3.11-slim AS build
RUN python -m venv /opt/sleuth
WORKDIR /source

# The dependencies first, so that a change to the code does not install them again.
COPY pyproject.toml ./
RUN python -c "import tomllib; p = tomllib.load(open('pyproject.toml', 'rb'))['project']; \
print(*p['dependencies'], *p['optional-dependencies']['setup'], sep='\n')" > requirements.txt \
    && /opt/sleuth/bin/pip install --no-cache-dir --requirement requirements.txt

COPY README.md ./
COPY src src
COPY sandbox sandbox
RUN /opt/sleuth/bin/pip install --no-cache-dir --no-deps .

FROM python:3.11-slim
# A volume mounted on the cache takes its owner from this folder.
RUN useradd --create-home --uid 10001 sleuth \
    && install --directory --owner sleuth --group sleuth /home/sleuth/.cache
COPY --from=build /opt/sleuth /opt/sleuth
ENV PATH=/opt/sleuth/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    HF_HOME=/home/sleuth/.cache/huggingface \
    SLEUTH_ENV=production
USER 10001
WORKDIR /home/sleuth
EXPOSE 8000
ENTRYPOINT ["sleuth"]
CMD ["serve", "--host", "0.0.0.0", "--port", "8000"]
